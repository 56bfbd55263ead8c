import { isDeleting, type Kind, type KubeObject, lifecycleOf, type Manifest, type Pod } from "@remuda/core/resources";
import { isPodFinished, isPodReady } from "@remuda/core/workload";
import { waitFor } from "@remuda/sandbox";
import type { Rig } from "./rig.ts";

const PATIENCE_MS = 60_000;

const isLive = (pod: Pod | undefined) => pod !== undefined && !isPodFinished(pod) && !isDeleting(pod);

/** One workload as its user drives it, and the count of its pods against what that user allows. */
export class Stage {
  /** The most pods that may be live at once. */
  most = 0;
  patienceMs = PATIENCE_MS;
  /** While set, its pods may come and go as they like. */
  indulgent = false;
  private readonly made = new Set<string>();
  private readonly dismissed = new Set<string>();
  private spare = 0;
  private isDeleted = false;
  private last: KubeObject | undefined;

  constructor(
    readonly rig: Rig,
    readonly kind: Kind,
    readonly ref: { namespace: string; name: string },
    private readonly signal: AbortSignal,
  ) {}

  get object() {
    return this.rig.seen.for(this.kind).cache.get(this.ref);
  }

  get pods() {
    const all = this.rig.seen.core.pod.cache.list({ namespace: this.ref.namespace });
    return all.filter((pod) => this.owns(pod)).sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  }

  get live() {
    return this.pods.filter(isLive);
  }

  /** What a run with faults must have in common with one without. */
  get endState() {
    const { phase, reason, counts } = lifecycleOf(this.last) ?? {};
    return {
      phase: this.object ? phase : `${phase}, and gone`,
      ...(phase === "Failed" && { reason }),
      restarts: counts?.restarted ?? 0,
      preemptions: counts?.preempted ?? 0,
      podsMade: this.made.size,
      podsLive: this.live.length,
    };
  }

  /** Told of every change that the API server makes. Gives what is wrong with it. */
  observe(before: KubeObject | undefined, after: KubeObject | undefined): string | undefined {
    const object = (after ?? before)!;
    const { namespace, name, uid } = object.metadata;
    if (object.kind === this.kind.kind && namespace === this.ref.namespace && name === this.ref.name)
      this.last = object;
    if (object.kind !== "Pod" || !this.owns(object)) return undefined;
    // A controller may hear of its pods' end before its workload's, and replace one. Kubernetes collects that too.
    if (this.isDeleted) this.dismissed.add(uid);
    else this.made.add(uid);
    if (this.indulgent) return undefined;
    if (isLive(before as Pod) && (!after || isDeleting(after)) && !this.dismissed.has(uid) && this.spare-- <= 0) {
      return `healthy pod ${name} was deleted`;
    }
    const live = before ? 0 : this.live.filter(({ metadata }) => !this.dismissed.has(metadata.uid)).length;
    return live > this.most ? `${this.ref.name} overshot, with ${live} pods for ${this.most}` : undefined;
  }

  /** Lets the pods that exist now be deleted, or only so many of them. */
  dismiss(count?: number) {
    if (count) this.spare = count;
    else for (const { metadata } of this.pods) this.dismissed.add(metadata.uid);
  }

  until<T>(what: string, check: () => T | Promise<T>) {
    const look = async () => (await check()) || Promise.reject(new Error(JSON.stringify(lifecycleOf(this.object))));
    return waitFor(`${this.ref.name} ${what}`, look, { timeoutMs: this.patienceMs, everyMs: 25, signal: this.signal });
  }

  reaches(phase: string, times = 1) {
    return this.until(`to be ${phase}`, () => {
      const lifecycle = lifecycleOf(this.last);
      return lifecycle?.phase === phase && (lifecycle.counts?.[phase.toLowerCase()] ?? 0) >= times;
    });
  }

  runs(count: number) {
    const ready = () => this.live.length === count && this.live.every(isPodReady);
    return this.until(`to have ${count} ready pods`, () => ready() && lifecycleOf(this.object)?.phase === "Running");
  }

  /** A user's request is tried again through an outage. */
  apply(...manifests: Manifest[]) {
    this.isDeleted = false;
    return this.until("to be applied", () => this.rig.sandbox.apply(manifests, this.ref.namespace).then(() => true));
  }

  async delete() {
    const { metadata } = this.object ?? {};
    this.dismiss();
    this.isDeleted = true;
    if (metadata)
      await this.until("to be deleted", () =>
        this.rig.sandbox.kube
          .client(this.kind)
          .delete(metadata)
          .then(() => true),
      );
  }

  async exit(pods: Pod[], code: number) {
    for (const pod of pods) {
      const ended = () => !isLive(this.pods.find(({ metadata }) => metadata.uid === pod.metadata.uid));
      await this.until(
        `to end ${pod.metadata.name}`,
        async () => ended() || (await this.rig.sandbox.simulated.exit(pod.metadata, code), true),
      );
      await this.until(`to show the end of ${pod.metadata.name}`, ended);
    }
  }

  private owns({ metadata }: KubeObject) {
    return metadata.namespace === this.ref.namespace && metadata.name.startsWith(`${this.ref.name}-`);
  }
}
