import type { Identity, RemudaEvent } from "@remuda/core/events";
import { inParallel } from "@remuda/core/kube";
import { groupBy, type Kind, type KubeObject, keyOf, slim } from "@remuda/core/resources";
import { eventsBetween, eventsOfKind, type Facts, factsOf } from "./lifecycle.ts";
import type { Mirror } from "./mirror.ts";

/** One observed change. A deletion seen by a watch has the object's last state; one found by a list has none. */
export type Change = { identity: Identity } & (
  | { gone: false; object: KubeObject }
  | { gone: true; object?: KubeObject }
);

const IN_FLIGHT = 128;

/** Carries changes to NATS. Events go first, so a crash repeats them and never loses one. */
export class Relay {
  constructor(
    private readonly kind: Kind,
    private readonly mirror: Mirror,
    private readonly announce: (event: RemudaEvent) => Promise<void>,
  ) {}

  /** Every change of an object is announced in order, and only its last is mirrored. */
  carry(changes: readonly Change[]): Promise<void> {
    const byObject = groupBy(changes, ({ identity }) => keyOf(identity));
    return inParallel(byObject.values(), IN_FLIGHT, async (history) => {
      const last = history.at(-1);
      if (!last) return;
      const facts = await this.announceChanges(this.mirror.get(last.identity)?.facts, history);
      if (last.gone) await this.mirror.writeTombstone(last.identity);
      else await this.mirror.put(slim(this.kind, last.object), facts);
    });
  }

  /** Returns the facts after the last change. */
  private async announceChanges(first: Facts | undefined, history: readonly Change[]): Promise<Facts | undefined> {
    const eventTypes = eventsOfKind(this.kind);
    if (!eventTypes) return undefined;
    const states = history.flatMap(({ object, gone }) => [
      ...(object ? [factsOf(object)] : []),
      ...(gone ? [undefined] : []),
    ]);
    let before = first;
    for (const after of states) {
      for (const event of eventsBetween(this.kind.kind, eventTypes, before, after, new Date()))
        await this.announce(event);
      before = after;
    }
    return before;
  }
}
