import { applied } from "@remuda/core/apply";
import { groupBy, InvalidSpec, sumQuantities, type TrainJob } from "@remuda/core/resources";
import { requestsOf } from "@remuda/core/workload";
import { CoschedulingPodGroup, VolcanoPodGroup } from "../engine/pod-group-kinds.ts";
import type { PodGroup } from "../engine/run.ts";
import { podsOf } from "../engine/sizes.ts";
import type { Group, Outline } from "../template/outline.ts";
import type { Patch } from "../template/patch.ts";

const VOLCANO_QUEUE = "scheduling.volcano.sh/queue-name";

/**
 * One PodGroup for each set of groups that start together, since a gang with a member that cannot exist yet never
 * starts. That of the training nodes has the job's name.
 */
export function podGroups(
  job: TrainJob,
  { runtime, groups }: Outline,
  annotations: Record<string, string>,
): { podGroups: PodGroup[]; patches: Patch[] } {
  const { coscheduling, volcano } = runtime.spec?.podGroupPolicy ?? {};
  const made: PodGroup[] = [];
  const patches: Patch[] = [];
  if (!coscheduling && !volcano) return { podGroups: made, patches };
  const queue = annotations[VOLCANO_QUEUE];
  if (volcano && queue === "") throw new InvalidSpec(`annotation ${VOLCANO_QUEUE}`, "must name a queue, or be absent");

  const present = groups.filter((group) => podsOf([group]) > 0);
  const main =
    present.find(({ name }) => name === "node") ?? present.find(({ role }) => role === "trainer") ?? present[0];
  for (const wave of waves(present)) {
    const name = main && wave.includes(main) ? job.metadata.name : `${job.metadata.name}-${wave[0]?.name}`;
    const members = wave.map((group) => group.name);
    const size = { minMember: podsOf(wave), minResources: totalRequests(wave) };
    const mark = (metadata: object): number => patches.push(...members.map((group) => ({ group, pod: { metadata } })));
    if (coscheduling) {
      const spec = { ...size, scheduleTimeoutSeconds: coscheduling.scheduleTimeoutSeconds };
      made.push({ groups: members, child: applied(CoschedulingPodGroup, { metadata: { name }, spec }) });
      mark({ labels: { "scheduling.x-k8s.io/pod-group": name } });
    }
    if (volcano) {
      const priorityClassName = wave.map(({ pod }) => pod.spec.priorityClassName).findLast(Boolean);
      const spec = { ...size, queue, priorityClassName, networkTopology: volcano.networkTopology };
      made.push({ groups: members, child: applied(VolcanoPodGroup, { metadata: { name }, spec }), priorityClassName });
      mark({ annotations: { "scheduling.k8s.io/group-name": name } });
    }
  }
  return { podGroups: made, patches };
}

/** Groups start together when they wait for the same things. */
function waves(groups: readonly Group[]): Group[][] {
  const byWait = groupBy(groups, ({ dependsOn }) => {
    const waits = dependsOn.filter(({ name }) => groups.some((other) => other.name === name));
    return String(waits.map(({ name, status }) => `${name} ${status}`).sort());
  });
  return [...byWait.values()];
}

function totalRequests(groups: readonly Group[]): Record<string, string> {
  const terms = groups.flatMap((group) => {
    const requests = Object.entries(requestsOf(group.pod));
    return requests.map(([name, amount]) => ({ name, quantity: quantityOf(name, amount), times: podsOf([group]) }));
  });
  const byResource = groupBy(terms, ({ name }) => name);
  return Object.fromEntries([...byResource].map(([name, own]) => [name, sumQuantities(own)]));
}

function quantityOf(resource: string, amount: number): string {
  if (resource === "cpu") return `${amount}m`;
  return amount % 2 ** 20 === 0 ? `${amount / 2 ** 20}Mi` : String(amount);
}
