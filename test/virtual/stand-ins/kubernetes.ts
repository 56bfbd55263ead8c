import {
  controllerOf,
  GpuClaim,
  isDeleting,
  type Kind,
  type KubeObject,
  Node,
  Pod,
  timestamp,
} from "@remuda/core/resources";
import type { World } from "../world.ts";
import { Gang } from "./gang.ts";

export const HAMI_REGISTER = "hami.io/node-nvidia-register";
const HAMI_LOCK = "hami.io/mutex.lock";

/** The node that a pod without a gate is bound or pinned to. */
export function nodeOf({ spec }: Pod) {
  if (spec.schedulingGates?.length) return undefined;
  const [term] = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  return spec.nodeName ?? term?.matchFields?.[0]?.values?.[0];
}

/** A stand-in for kube-scheduler, the kubelets, HAMi's device plugin and the garbage collector. */
export class Kubernetes {
  /** Until then, no kubelet reports a pod gone. */
  stuckUntil = 0;

  constructor(private readonly world: World) {
    const { store, random } = world;
    store.listen(Pod, ({ before, after }) => {
      if (!after) return;
      if (nodeOf(after) && !(before && nodeOf(before))) this.later(Pod, after, 200, (pod) => this.bind(pod));
      if (isDeleting(after) && before && !isDeleting(before)) {
        // Half of those that run ignore SIGTERM. A kubelet keeps the grace period of the first request.
        const graceMs = 1000 * after.metadata.deletionGracePeriodSeconds!;
        world.clock.after(
          after.status?.phase === "Running" && random.chance(0.5) ? graceMs : random.between(1, 2000),
          () => this.remove(after),
        );
      }
    });
    store.listen(Gang, ({ after }) => after || this.collect());
    for (const kind of [Pod, GpuClaim] as Kind[])
      store.listen(kind, ({ before, after }) => !before && this.collect([[kind, after!]]));
  }

  /** Acts on the object as it is up to `mostMs` from now, unless it is gone or going by then. */
  private later<T extends KubeObject>(kind: Kind<T>, { metadata }: T, mostMs: number, act: (object: T) => void) {
    const { clock, random, store } = this.world;
    clock.after(random.between(1, mostMs), () => {
      const object = store.get(kind, metadata);
      if (object?.metadata.uid === metadata.uid && !isDeleting(object)) act(object);
    });
  }

  /** Whether the pod fits there is for the promises to check. */
  private bind(pod: Pod) {
    this.world.store.patch("pods", pod.metadata, { spec: { nodeName: nodeOf(pod) } });
    this.later(Pod, pod, 1500, (bound) => this.start(bound));
  }

  private start({ metadata, spec, status }: Pod) {
    const { store } = this.world;
    const node = store.get(Node, { name: spec.nodeName! })!;
    if (node.metadata.annotations?.[HAMI_REGISTER]) {
      // The plugin is not told which pod it serves, and hands out the cards of the one that the lock names.
      const lock = node.metadata.annotations[HAMI_LOCK];
      if (!lock?.endsWith(`,${metadata.namespace},${metadata.name}`))
        this.world.report("2", `pod ${metadata.name} reached the plugin of ${spec.nodeName}, whose lock was ${lock}`);
      store.patch("nodes", node.metadata, { metadata: { annotations: { [HAMI_LOCK]: null } } });
    }
    const conditions = [...(status?.conditions ?? []), { type: "Ready", status: "True" }];
    store.patch(
      "pods",
      metadata,
      { status: { phase: "Running", startTime: timestamp(new Date()), conditions } },
      "status",
    );
  }

  private remove(pod: Pod) {
    const { clock, store } = this.world;
    if (clock.now < this.stuckUntil) clock.after(this.stuckUntil - clock.now, () => this.remove(pod));
    else if (store.get(Pod, pod.metadata)?.metadata.uid === pod.metadata.uid)
      store.delete("pods", pod.metadata, { gracePeriodSeconds: 0 });
  }

  private collect(objects = this.dependents()) {
    const { store } = this.world;
    for (const [kind, object] of objects) {
      const owner = controllerOf(object);
      if (owner && !store.get(Gang, { ...object.metadata, name: owner.name }))
        this.later(kind, object, 1000, ({ metadata }) => store.delete(kind.plural, metadata));
    }
  }

  private dependents() {
    return ([Pod, GpuClaim] as Kind[]).flatMap((kind) =>
      this.world.store.list(kind).map((object): [Kind, KubeObject] => [kind, object]),
    );
  }
}
