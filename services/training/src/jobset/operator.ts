import type { Factory } from "@remuda/core/controller";
import { type ListOptions, listWatch } from "@remuda/core/kube";
import { builtinKind, envelope, type Kind, type KubeObject, keyOf, Lease } from "@remuda/core/resources";
import { z } from "zod";

const replicas = z.object({ replicas: z.number().optional() }).optional();
const schema = z.object({ ...envelope, spec: replicas, status: replicas });
type Deployment = z.infer<typeof schema>;
const Deployment = builtinKind("apps/v1", "Deployment", "deployments", "none", schema);

/** Both JobSet's chart and its release manifests use these. */
const DEPLOYMENTS = { labelSelector: "app.kubernetes.io/name=jobset" };
const LEASES = { fieldSelector: "metadata.name=6d4f6a47.jobset.x-k8s.io" };

/** For how many milliseconds from now an object shows that the operator runs. `isNews` is false for one that was listed. */
type Lasts<T> = (object: T, isNews: boolean) => number;

/** A Deployment covers the time between two leaders, and an operator that elects none. */
const deploymentLasts: Lasts<Deployment> = ({ spec, status }) => (spec?.replicas || status?.replicas ? Infinity : 0);

/** A Lease covers an operator that was installed in some other way. Only a listed one is judged by its holder's clock. */
const leaseLasts: Lasts<Lease> = ({ spec: { holderIdentity, leaseDurationSeconds = 15, renewTime } }, isNews) => {
  const age = isNews ? 0 : Math.max(Date.now() - Date.parse(renewTime ?? ""), 0) || 0;
  return holderIdentity ? leaseDurationSeconds * 1000 - age : 0;
};

/** Tells whether JobSet's own operator is running, in which case every JobSet is left to it. */
export class JobSetOperator {
  /** The objects that show it, each with the timer that ends that. */
  private readonly signs = new Map<string, NodeJS.Timeout | undefined>();
  private readonly unlisted = new Set<Kind>([Deployment, Lease]);
  private known: boolean | undefined;

  constructor(private readonly factory: Factory) {}

  /** Undefined until it is known. */
  get isRunning(): boolean | undefined {
    return this.known;
  }

  watch(): void {
    this.factory.whileActive("watching for JobSet's operator", async (signal) => {
      try {
        await Promise.all([
          this.follow(Deployment, DEPLOYMENTS, deploymentLasts, signal),
          this.follow(Lease, LEASES, leaseLasts, signal),
        ]);
      } finally {
        this.known = undefined;
      }
    });
  }

  private async follow<T extends KubeObject>(
    kind: Kind<T>,
    selector: ListOptions,
    lasts: Lasts<T>,
    signal: AbortSignal,
  ): Promise<void> {
    const keyFor = ({ metadata }: T): string => `${kind.kind} ${keyOf(metadata)}`;
    const sink = {
      connected: () => undefined,
      listing: () => {
        this.unlisted.add(kind);
        for (const key of this.signs.keys()) if (key.startsWith(kind.kind)) this.note(key, 0);
      },
      page: (items: T[]) => items.forEach((item) => this.note(keyFor(item), lasts(item, false))),
      listed: () => {
        this.unlisted.delete(kind);
        this.conclude();
      },
      changed: (events: { type: string; object: T }[]) => {
        for (const { type, object } of events.filter(({ type }) => type !== "BOOKMARK")) {
          this.note(keyFor(object), type === "DELETED" ? 0 : lasts(object, true));
        }
      },
    };
    this.unlisted.add(kind);
    await listWatch(this.factory.kube.client(kind), sink, { ...selector, log: this.factory.options.log, signal });
    this.unlisted.add(kind);
  }

  private note(key: string, ms: number): void {
    clearTimeout(this.signs.get(key));
    if (ms <= 0) this.signs.delete(key);
    else this.signs.set(key, ms < 2 ** 31 ? setTimeout(() => this.note(key, 0), ms).unref() : undefined);
    this.conclude();
  }

  private conclude(): void {
    const isRunning = this.signs.size > 0;
    if (this.unlisted.size > 0 || isRunning === this.known) return;
    if (isRunning || this.known) {
      const news = isRunning ? "JobSet's operator runs, so JobSets are left to it" : "JobSet's operator has stopped";
      this.factory.options.log.info({ shownBy: [...this.signs.keys()] }, news);
    }
    this.known = isRunning;
    const jobSets = this.factory.training.jobSet;
    for (const { metadata } of jobSets.cache.list()) jobSets.enqueue(metadata);
  }
}
