import { type Bus, history } from "@remuda/core/events";
import { type GpuDevice, type KubeObject, lifecycleOf, type Pod, workloadKinds } from "@remuda/core/resources";
import { isPodFinished } from "@remuda/core/workload";
import { QUEUES, type Rig } from "./rig.ts";

const sum = (amounts: number[]) => amounts.reduce((a, b) => a + b, 0);
const cardsOf = ({ spec }: Pod) =>
  sum(spec.containers.map(({ resources }) => Number(resources?.limits?.["nvidia.com/gpu"] ?? 0)));

/** Judges a card by its holds, and a queue by the pods that have really been let through. */
export function overbooking({ seen }: Rig, changed: KubeObject) {
  const { name, namespace = "" } = changed.metadata;
  if (changed.kind === "GPUDevice") {
    const holds = (changed as GpuDevice).status?.holds ?? [];
    return sum(holds.map(({ gpus }) => gpus)) > 1 && `card ${name} is overbooked: ${JSON.stringify(holds)}`;
  }
  if (changed.kind !== "Pod" || !(namespace in QUEUES)) return false;
  const released = seen.core.pod.cache
    .list({ namespace })
    .filter((pod) => !pod.spec.schedulingGates?.length && !isPodFinished(pod));
  const used = sum(released.map(cardsOf));
  return used > QUEUES[namespace as keyof typeof QUEUES] && `queue ${namespace} runs pods with ${used} cards`;
}

/** The events that these deleted objects owe, less those of a kind for which a gap was announced. */
export async function missingEvents(bus: Bus, objects: KubeObject[], since: Date) {
  const [ids, gaps] = [new Set<string>(), new Set<string>()];
  for await (const { id, data } of history(bus, { since })) {
    ids.add(id);
    if (data.type === "gap") gaps.add(data.kind);
  }
  return objects.flatMap((object) => {
    const isWorkload = workloadKinds.some(({ kind }) => kind === object.kind);
    if (gaps.has(object.kind) || !(isWorkload || object.kind === "GpuClaim")) return [];
    const counts = { ...lifecycleOf(object)?.counts, ...(isWorkload && { created: 1, deleted: 1 }) };
    const owed = Object.entries(counts).flatMap(([type, count]) =>
      Array.from({ length: count }, (_, i) => `${type}:${i + 1}`),
    );
    const { uid, name } = object.metadata;
    return owed
      .filter((event) => !ids.has(`${uid}:${event}`))
      .map((event) => `${event} of ${object.kind} ${name} is missing`);
  });
}
