import { LRUCache } from "lru-cache";
import { Kube } from "../kube/api.ts";
import { ignore, isNotFound } from "../kube/errors.ts";
import type { ObjectMeta } from "../resources/object.ts";
import type { PodTemplate } from "../resources/pod-template.ts";
import { asksFor, VOLCANO } from "./gpu-request.ts";

/** Another queueing system, and the ways in which a workload names it. */
interface QueueSystem {
  /** Labels or annotations. */
  marks: string[];
  schedulerNames: string[];
  /** An API group that the cluster serves where it is installed. */
  group?: string;
}

const VOLCANO_SYSTEM: QueueSystem = {
  marks: ["volcano.sh/queue-name", "scheduling.volcano.sh/queue-name", "scheduling.k8s.io/group-name"],
  schedulerNames: ["volcano"],
  group: "scheduling.volcano.sh",
};

const SYSTEMS: readonly QueueSystem[] = [
  // Kueue puts the second on the pods of a workload that it has admitted.
  { marks: ["kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/podset"], schedulerNames: [], group: "kueue.x-k8s.io" },
  { marks: ["kai.scheduler/queue"], schedulerNames: ["kai-scheduler", "runai-scheduler"], group: "scheduling.run.ai" },
  {
    marks: ["scheduling.x-k8s.io/pod-group"],
    schedulerNames: ["scheduler-plugins", "scheduler-plugins-scheduler"],
    group: "scheduling.x-k8s.io",
  },
  { marks: ["yunikorn.apache.org/queue"], schedulerNames: ["yunikorn"] },
  VOLCANO_SYSTEM,
];

type Marked = Pick<ObjectMeta, "labels" | "annotations"> | undefined;

function namesSystem(system: QueueSystem, metadata: Marked): boolean {
  const valueOf = (key: string): string => metadata?.labels?.[key] ?? metadata?.annotations?.[key] ?? "";
  return system.marks.some(valueOf) || system.schedulerNames.includes(valueOf("ray.io/scheduler-name"));
}

function isScheduledBy(system: QueueSystem, { spec }: PodTemplate): boolean {
  return system.schedulerNames.includes(spec.schedulerName ?? "");
}

/** Whether a pod names any scheduler but the default one, or any queueing system, installed or not. */
export function namesOtherScheduler(template: PodTemplate): boolean {
  const scheduler = template.spec.schedulerName || "default-scheduler";
  const isMarked = SYSTEMS.some((system) => namesSystem(system, template.metadata));
  return scheduler !== "default-scheduler" || isMarked || asksFor(template, VOLCANO);
}

/** Tells which workloads belong to another queueing system. */
export class OtherQueues {
  /** Only groups that are served, so that a system counts from the moment that it is installed. */
  private readonly served = new LRUCache<string, true>({ max: SYSTEMS.length, ttl: 30_000 });

  constructor(private readonly kube: Kube) {}

  /** Whether the workload or its pods name a system that is installed. */
  async takes(owner: { metadata?: Marked }, templates: readonly PodTemplate[]): Promise<boolean> {
    for (const system of SYSTEMS) {
      const schedules = templates.some((template) => isScheduledBy(system, template));
      const isNamed =
        schedules ||
        [owner, ...templates].some(({ metadata }) => namesSystem(system, metadata)) ||
        (system === VOLCANO_SYSTEM && templates.some((template) => asksFor(template, VOLCANO)));
      // A system with no API is known only by its scheduler, without which the pods get no GPU anyway.
      if (isNamed && (system.group ? await this.serves(system.group) : schedules)) return true;
    }
    return false;
  }

  private async serves(group: string): Promise<boolean> {
    if (this.served.has(group)) return true;
    const found = await this.kube.transport.json({ method: "GET", path: `/apis/${group}` }).catch(ignore(isNotFound));
    if (found) this.served.set(group, true);
    return found !== undefined;
  }
}
