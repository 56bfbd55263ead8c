import type { EventData, RemudaEvent } from "@remuda/core/events";

export interface Use {
  namespace: string;
  /** The outermost workload: a RayJob, and not its RayCluster. */
  kind: string;
  name: string;
  queue: string | undefined;
  gpuHours: number;
}

type ObjectRef = NonNullable<EventData["owner"]>;

interface Holder {
  object: ObjectRef;
  namespace: string;
  held: { gpus: number; queue: string | undefined; from: number } | undefined;
  hours: Map<string | undefined, number>;
}

/** The kinds whose own pods hold cards. Where a queue books those, the claim's events count instead. */
const POD_OWNERS = new Set(["RayCluster", "TrainJob", "JobSet", "AITrainingJob"]);
const ENDINGS = new Set(["released", "queued", "suspended", "succeeded", "failed", "deleted"]);

/** Adds up the GPU hours of a period. Give it the whole history in order, since a hold may have begun long before. */
export class Meter {
  private readonly seen = new Set<string>();
  private readonly owners = new Map<string, ObjectRef>();
  private readonly holders = new Map<string, Holder>();

  constructor(
    private readonly from: number,
    private readonly until: number,
  ) {}

  add({ id, time, data }: RemudaEvent): void {
    const { type, kind, namespace = "", name = "", uid, owner, queue, gpus = 0 } = data;
    if (!uid || this.seen.has(id)) return;
    this.seen.add(id);
    if (owner) this.owners.set(uid, owner);
    const begins = kind === "GpuClaim" ? type === "admitted" : POD_OWNERS.has(kind) && type === "running" && !queue;
    let holder = this.holders.get(uid);
    if (!begins && !(holder && ENDINGS.has(type))) return;

    holder ??= { object: { kind, name, uid }, namespace, held: undefined, hours: new Map() };
    this.holders.set(uid, holder);
    this.settle(holder, Date.parse(time));
    if (begins) holder.held = { gpus, queue, from: Date.parse(time) };
  }

  /** What is still held counts until the end of the period. */
  read(): Use[] {
    return [...this.holders.values()].flatMap((holder) => {
      this.settle(holder, this.until);
      const { kind, name } = this.outermost(holder.object);
      const workload = { namespace: holder.namespace, kind, name };
      return [...holder.hours].map(([queue, gpuHours]) => ({ ...workload, queue, gpuHours }));
    });
  }

  private settle(holder: Holder, at: number): void {
    if (!holder.held) return;
    const { gpus, queue, from } = holder.held;
    const hours = (gpus * (Math.min(at, this.until) - Math.max(from, this.from))) / 3_600_000;
    if (hours > 0) holder.hours.set(queue, (holder.hours.get(queue) ?? 0) + hours);
    holder.held = undefined;
  }

  private outermost(object: ObjectRef): ObjectRef {
    const owner = this.owners.get(object.uid);
    if (object.kind === "GpuClaim") return owner && owner.kind !== object.kind ? this.outermost(owner) : object;
    return owner?.kind === "RayJob" || owner?.kind === "RayService" ? owner : object;
  }
}
