import { EventEmitter } from "node:events";
import { type Factory, WorkQueue } from "@remuda/core/controller";
import { backoff, ignore, isNotFound, isTransient, type Log, pause } from "@remuda/core/kube";
import { type GpuQueue, messageOf } from "@remuda/core/resources";
import { type CommonSettings, inject, injectable, tokens } from "@remuda/core/service";
import { z } from "zod";
import { isPlaceholder, PlaceholderPods } from "../autoscaling/placeholder-pods.ts";
import { type Asker, askerOf, type Provisioner } from "../autoscaling/provisioner.ts";
import { PROVISIONING_API, ProvisioningRequests } from "../autoscaling/provisioning-requests.ts";
import type { CycleResult } from "../scheduler/cycle.ts";
import type { WorkloadInfo } from "../scheduler/workload-info.ts";
import { type Settings, settingsToken } from "../settings.ts";

const DETECT_MS = 15_000;
const CHECK_MS = 3000;
/** As long as cluster-autoscaler gives a node. */
const TIMEOUT_MS = 900_000;
const RETRY_MS = { first: 60_000, longest: 1_800_000 };

type Method = Exclude<GpuQueue["spec"]["scaleUp"], "Auto" | "Never" | undefined>;

const apiResources = z.object({ resources: z.array(z.object({ name: z.string() })) });

/** Asks a node autoscaler for the nodes of the gangs that the scheduler names, and withdraws the request afterwards. */
@injectable()
export class Autoscalers {
  private readonly provisioners: Record<Method, Provisioner>;
  private readonly changes = new EventEmitter<{ change: [] }>();
  private detected: Method | undefined;
  /** By claim UID, like all that follows. Undefined until the first cycle of a term. */
  private wanted: Map<string, WorkloadInfo> | undefined;
  private readonly asking = new Map<string, Asker & { method: Method }>();
  private readonly failures = new Map<string, { count: number; until: number }>();
  private readonly queue = new WorkQueue({
    work: (uid) => this.reconcile(uid),
    onError: (claim, err) => this.log[isTransient(err) ? "debug" : "warn"]({ claim, err }, "could not ask for nodes"),
  });

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.log) private readonly log: Log,
    @inject(tokens.settings) { NAMESPACES }: Pick<CommonSettings, "NAMESPACES">,
    @inject(settingsToken) { GPU_PLACEHOLDER_IMAGE: image }: Settings,
  ) {
    this.provisioners = {
      ProvisioningRequest: new ProvisioningRequests(factory.kube, image, NAMESPACES),
      PlaceholderPods: new PlaceholderPods(factory.core.pod, image),
    };
  }

  register(): void {
    const { core, gpu } = this.factory;
    core.pod.cache.listen((_, pod) => {
      if (pod && isPlaceholder(pod) && this.factory.active) this.found(askerOf(pod), "PlaceholderPods");
    });
    gpu.gpuClaim.cache.listen((before, after) => {
      if (before && !after) this.failures.delete(before.metadata.uid);
    });
    this.factory.whileActive("looking for node autoscalers", async (signal) => {
      this.wanted = undefined;
      this.changes.emit("change");
      await this.detect();
      for (const method of ["PlaceholderPods", this.detected ?? []].flat() as Method[])
        for (const asker of await this.provisioners[method].askers()) this.found(asker, method);
      for (await pause(DETECT_MS, signal); !signal.aborted; await pause(DETECT_MS, signal)) await this.detect();
    });
  }

  /** Hears when `mayScaleUp` would answer otherwise. */
  onChange(listener: () => void): void {
    this.changes.on("change", listener);
  }

  /** Whether anything suggests that nodes are removed when they are empty. */
  get isAnyInUse(): boolean {
    return this.factory.gpu.gpuQueue.cache.listValid().some((queue) => this.methodOf(queue));
  }

  readonly mayScaleUp = (workload: WorkloadInfo): boolean =>
    this.methodFor(workload) !== undefined && (this.failures.get(workload.uid)?.until ?? 0) <= Date.now();

  /** Takes each cycle's gangs that need nodes. */
  update({ scaleUps: workloads, explanations }: CycleResult): void {
    const before = this.wanted;
    // The nodes that came were of a model that the gang may not have. Asking again at once would bring the same.
    for (const [uid, workload] of before ?? []) {
      const { reason, message = "" } = explanations.get(uid) ?? {};
      if (reason === "AboveLimit") this.giveUp(workload, message);
    }
    this.wanted = new Map(workloads.map((workload) => [workload.uid, workload]));
    for (const uid of new Set([...this.wanted.keys(), ...this.asking.keys()]))
      if (!before || before.get(uid)?.signature !== this.wanted.get(uid)?.signature) this.queue.add(uid);
  }

  private found(asker: Asker, method: Method): void {
    if (!this.asking.has(asker.uid)) this.asking.set(asker.uid, { ...asker, method });
    this.queue.addAfter(asker.uid, CHECK_MS);
  }

  private async detect(): Promise<void> {
    const read = (path: string): Promise<unknown> =>
      this.factory.kube.transport.json({ method: "GET", path }).catch(ignore(isNotFound));
    const [karpenter, autoscaling] = await Promise.all([read("/apis/karpenter.sh"), read(`/apis/${PROVISIONING_API}`)]);
    const takesRequests = apiResources
      .safeParse(autoscaling)
      .data?.resources.some(({ name }) => name === "provisioningrequests");
    const detected = karpenter ? "PlaceholderPods" : takesRequests ? "ProvisioningRequest" : undefined;
    if (detected === this.detected) return;
    this.detected = detected;
    this.changes.emit("change");
  }

  private methodOf(queue: GpuQueue | undefined): Method | undefined {
    const { scaleUp = "Auto" } = queue?.spec ?? {};
    if (scaleUp === "Auto") return this.detected;
    return scaleUp === "Never" ? undefined : scaleUp;
  }

  private methodFor({ quota }: WorkloadInfo): Method | undefined {
    return this.methodOf(this.factory.gpu.gpuQueue.cache.get({ name: quota.name ?? "" }));
  }

  private async reconcile(uid: string): Promise<void> {
    if (!this.factory.active || !this.wanted) return;
    const workload = this.wanted.get(uid);
    const method = workload && this.mayScaleUp(workload) ? this.methodFor(workload) : undefined;
    const asking = this.asking.get(uid);
    if (asking && asking.method !== method) {
      await this.provisioners[asking.method].withdraw(asking);
      this.asking.delete(uid);
    }
    const retryAt = this.failures.get(uid)?.until ?? 0;
    if (retryAt > Date.now()) return this.queue.addAfter(uid, retryAt - Date.now());
    // Its wait after a failure is over, so the next cycle may name it again.
    if (!workload && retryAt > 0) this.changes.emit("change");
    if (!workload || !method) return;

    this.asking.set(uid, { namespace: workload.claim.metadata.namespace ?? "", uid, method });
    const failure = await this.ask(workload, method);
    if (failure) this.giveUp(workload, failure);
    this.queue.addAfter(uid, failure ? 0 : CHECK_MS);
  }

  /** Gives why the request has failed, if it has. */
  private async ask(workload: WorkloadInfo, method: Method): Promise<string | undefined> {
    const seconds = this.factory.gpu.gpuQueue.cache.get({ name: workload.quota.name ?? "" })?.spec.startTimeoutSeconds;
    const timeoutMs = Math.max(1000 * (seconds ?? 0), TIMEOUT_MS);
    try {
      const { since, failure } = await this.provisioners[method].ask(workload);
      return (
        failure ?? (Date.now() - since > timeoutMs ? `they did not all come within ${timeoutMs / 1000} s` : undefined)
      );
    } catch (error) {
      if (isTransient(error)) throw error;
      return messageOf(error);
    }
  }

  /** The nodes that did come are then empty, and their autoscaler removes them. */
  private giveUp({ uid, claim }: WorkloadInfo, why: string): void {
    const count = (this.failures.get(uid)?.count ?? 0) + 1;
    this.failures.set(uid, { count, until: Date.now() + backoff(count, RETRY_MS.first, RETRY_MS.longest) });
    this.factory.recorder.warning(claim, "ScaleUpFailed", `It got no nodes, and will ask again later: ${why}`);
    this.changes.emit("change");
  }
}
