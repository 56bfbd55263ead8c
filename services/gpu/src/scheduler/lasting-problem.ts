import type { Problem } from "@remuda/core/controller";
import { sumBy } from "@remuda/core/resources";
import { minimumOf, TIME_LIMIT_EXCEEDED } from "@remuda/core/workload";
import type { NodeInfo } from "../ledger/node-info.ts";
import { modelsFor } from "./models.ts";
import { type Account, accountsOf } from "./quota.ts";
import { aboveLimit, missingClass } from "./reasons.ts";
import type { WorkloadInfo } from "./workload-info.ts";

/** What keeps a waiting workload out however much comes free, other than the nodes themselves. `gpus` is what it needs. */
export function lastingProblem(workload: WorkloadInfo, gpus: number, nodes: readonly NodeInfo[]): Problem | undefined {
  const { quota, podSets, claim } = workload;
  const { eviction } = claim.status ?? {};
  if (eviction?.reason === TIME_LIMIT_EXCEEDED) return { reason: eviction.reason, message: eviction.message };
  if (workload.missingClass) return missingClass(workload.missingClass);
  const tooSmall =
    quota.path.find(({ limit }) => gpus > limit) ??
    (quota.countsModels ? modelTooSmall(workload, gpus, nodes) : undefined);
  if (tooSmall) return aboveLimit(tooSmall, gpus);
  if (claim.spec.problem) return claim.spec.problem;
  return podSets.find(({ problem, group }) => problem && minimumOf(group) > 0)?.problem;
}

/** One of the limits of the models that it could use, if together they are less than it needs. */
function modelTooSmall({ quota, needs }: WorkloadInfo, gpus: number, nodes: readonly NodeInfo[]): Account | undefined {
  const asking = needs.filter(({ demand }) => demand.cardRequests.length + demand.countedGpus > 0);
  const tightest = asking
    .flatMap(({ demand }) => modelsFor(demand, nodes))
    .map((model) => accountsOf(quota, [model]).reduce((a, b) => (b.limit < a.limit ? b : a)));
  return sumBy([...new Set(tightest)], ({ limit }) => limit) < gpus ? tightest[0] : undefined;
}
