import { ignore, isConflict } from "@remuda/core/kube";
import { isTrue, timestamp } from "@remuda/core/resources";
import { createNamespace, waitFor } from "@remuda/sandbox";
import { KUEUE_API, kueueCrds, startKueue, Workload } from "../../support/kueue.ts";
import type { Whole } from "../../support/training-run.ts";
import type { Operator } from "../arena.ts";
import type { Queueing, QueueOperator } from "../queueing.ts";
import { UNTHROTTLED, WORKERS } from "./peers.ts";

const QUEUE = "queue";
const GPU = "nvidia.com/gpu";

/** Kueue over some operators, with only the integrations named and their webhooks. */
export function kueueOver(
  name: string,
  peer: { binary: string; source: string },
  operators: Operator[],
  frameworks: string[],
): QueueOperator {
  const kinds = ["workload", "clusterqueue", "resourceflavor", ...frameworks.map((each) => each.split("/")[1])];
  const concurrent = ["Workload.kueue.x-k8s.io", "RayCluster.ray.io"].map((kind) => [kind, WORKERS]);
  const options = {
    ...peer,
    usesWebhook: (webhook: string) => kinds.includes(webhook.split(".")[0]!.slice(1)),
    configuration: {
      clientConnection: UNTHROTTLED,
      controller: { groupKindConcurrency: Object.fromEntries(concurrent) },
      integrations: { frameworks },
    },
  };
  return {
    name,
    crds: [...kueueCrds(peer.source), ...operators.flatMap(({ crds = [] }) => crds)],
    queueing,
    async start(arena) {
      const daemons = [];
      for (const operator of operators) daemons.push(...(await operator.start(arena)));
      return [...daemons, await startKueue(arena.sandbox, options)];
    },
  };
}

const object = (kind: string, name: string, spec?: object) => ({
  apiVersion: KUEUE_API,
  kind,
  metadata: { name },
  spec,
});

/** The workload with a condition set, and with other fields of its status changed. */
function statusWith({ status }: Whole, changes: Record<string, boolean>, reason: string) {
  const others = status.conditions.filter(({ type }: Whole) => !(type in changes));
  const changed = Object.entries(changes).map(([type, holds]) => {
    return { type, status: holds ? "True" : "False", reason, message: "", lastTransitionTime: timestamp(new Date()) };
  });
  return { ...status, conditions: [...others, ...changed] };
}

const queueing: Queueing = {
  labels: { "kueue.x-k8s.io/queue-name": QUEUE },

  async createTeams({ sandbox }, teams) {
    await waitFor("Kueue's webhooks", () => sandbox.apply(object("ResourceFlavor", "any")).then(() => true));
    for (const { name, cohort, guaranteed } of teams) {
      const quotas = { [GPU]: guaranteed, cpu: "1M", memory: "1Pi" };
      const resources = Object.entries(quotas).map(([resource, nominalQuota]) => ({ name: resource, nominalQuota }));
      const spec = {
        cohortName: cohort,
        namespaceSelector: {},
        preemption: { reclaimWithinCohort: "Any", withinClusterQueue: "LowerPriority" },
        resourceGroups: [{ coveredResources: Object.keys(quotas), flavors: [{ name: "any", resources }] }],
      };
      await createNamespace(sandbox.kube, name);
      await sandbox.apply(
        [object("ClusterQueue", name, spec), object("LocalQueue", QUEUE, { clusterQueue: name })],
        name,
      );
    }
  },

  submit(arena, { namespace, name, gpus, priority }) {
    const containers = [{ name: "main", resources: { requests: { [GPU]: gpus } } }];
    const podSets = [{ name: "main", count: 1, template: { spec: { containers, restartPolicy: "Never" } } }];
    return arena
      .client(Workload)
      .create({ metadata: { namespace, name }, spec: { queueName: QUEUE, priority, podSets } });
  },

  follow: (arena, seen) =>
    arena.follow(Workload, (workload: Whole, type) => {
      const { conditions, admission } = workload.status ?? {};
      if (type === "DELETED") return;
      const client = arena.client(Workload);
      const asSeen = { subresource: "status", ifVersion: workload.metadata.resourceVersion } as const;
      const released = { QuotaReserved: false, Admitted: false };
      seen({
        name: workload.metadata.name,
        state: !admission ? "waiting" : isTrue(conditions, "Evicted") ? "evicted" : "admitted",
        finish: () => client.delete(workload.metadata),
        // After a conflict the newer version is seen, and answered.
        acknowledge: () =>
          client
            .patch(
              workload.metadata,
              { status: { ...statusWith(workload, released, "Pending"), admission: null } },
              asSeen,
            )
            .catch(ignore(isConflict)),
      });
    }),
};
