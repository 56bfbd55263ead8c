import type { UsagePeriod } from "../resources/index.ts";
import type { EventData, RemudaEvent } from "./payloads.ts";

export type NamespacedPeriod = UsagePeriod & { namespace: string };

type ObjectRef = NonNullable<EventData["owner"]>;

interface Holder {
  object: ObjectRef;
  namespace: string;
  periods: Pick<UsagePeriod, "gpus" | "queue" | "from" | "until">[];
}

/** The kinds whose own pods hold cards. Where a queue books those, the claim's events count instead. */
const POD_OWNERS = new Set(["RayCluster", "TrainJob", "AITrainingJob", "JobSet"]);
const ENDINGS = new Set(["released", "queued", "suspended", "succeeded", "failed", "deleted"]);

/** Whether the object that an event names holds no cards after it. */
export function endsHolding({ data }: RemudaEvent): boolean {
  return ENDINGS.has(data.type);
}

/** Works out from events, given in order, who held cards and when. Events tell of no user, label or model. */
export class Meter {
  private readonly seen = new Set<string>();
  private readonly owners = new Map<string, ObjectRef>();
  private readonly holders = new Map<string, Holder>();

  add(event: RemudaEvent): void {
    const { id, time, data } = event;
    const { type, kind, namespace = "", name = "", uid, owner, queue, gpus = 0 } = data;
    if (!uid || this.seen.has(id)) return;
    if (owner) this.owners.set(uid, owner);
    const begins = kind === "GpuClaim" ? type === "admitted" : POD_OWNERS.has(kind) && type === "running" && !queue;
    let holder = this.holders.get(uid);
    if (!(begins && gpus > 0) && !(holder && (begins || endsHolding(event)))) return;

    this.seen.add(id);
    holder ??= { object: { kind, name, uid }, namespace, periods: [] };
    this.holders.set(uid, holder);
    const last = holder.periods.at(-1);
    if (last) last.until ??= time;
    if (begins && gpus > 0) holder.periods.push({ gpus, queue, from: time });
  }

  read(): NamespacedPeriod[] {
    return [...this.holders.values()].flatMap(({ object, namespace, periods }) => {
      const { kind, name } = this.outermost(object);
      return periods.map((period) => ({ holder: object.uid, namespace, kind, name, ...period }));
    });
  }

  private outermost(object: ObjectRef): ObjectRef {
    const owner = this.owners.get(object.uid);
    if (object.kind === "GpuClaim") return owner && owner.kind !== object.kind ? this.outermost(owner) : object;
    return owner?.kind === "RayJob" || owner?.kind === "RayService" ? owner : object;
  }
}
