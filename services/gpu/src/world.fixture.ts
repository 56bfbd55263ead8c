import type { ResourceClaim, ResourceSlice } from "@remuda/core/resources";
import {
  GANG,
  GANG_MEMBER,
  type GpuClaim,
  type GpuQueue,
  type Node,
  type Pod,
  PodDisruptionBudget,
  type PodTemplate,
  type PriorityClass,
  timestamp,
} from "@remuda/core/resources";
import { gated, shapeOf } from "@remuda/core/workload";
import { GangPods } from "./claims/gang-pods.ts";
import { syncClaim } from "./claims/sync-claim.ts";
import { addressesOf } from "./devices/dra/index.ts";
import type { DraObjects } from "./devices/dra/requests.ts";
import { readInventory } from "./devices/inventory.ts";
import { buildNode } from "./ledger/build-node.ts";
import { heldBy, inPhase, phaseOf } from "./ledger/claim-status.ts";
import { nodeOfPod, UNGATED_AT } from "./ledger/pods.ts";
import { demandOf } from "./placement/demand.ts";
import { entryOf } from "./scheduler/commit.ts";
import { schedule } from "./scheduler/cycle.ts";
import { DeviceCatalog } from "./scheduler/device-needs.ts";
import type { Snapshot } from "./scheduler/snapshot.ts";
import { SchedulerState } from "./scheduler/state.ts";
import { statusAfterEviction } from "./scheduler/victims/eviction.ts";
import type { Storage } from "./scheduler/volumes.ts";

export interface GroupOptions {
  name?: string;
  count?: number;
  minCount?: number;
  step?: number;
  gpus?: number | Record<string, number>;
  cpu?: number;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  spec?: object;
}

export interface NodeOptions {
  hami?: boolean;
  model?: string;
  cpu?: number;
  pods?: number;
  labels?: Record<string, string>;
  spec?: Node["spec"];
  allocatable?: Record<string, string>;
  annotations?: Record<string, string>;
}

export const TIMEOUT_MS = 120_000;
const OWNER = { apiVersion: "v1", kind: "Workload", name: "owner", uid: "owner", controller: true };

export function template({ gpus = 1, cpu = 1, labels, annotations, spec }: GroupOptions = {}): PodTemplate {
  const limits = { cpu, ...(typeof gpus === "number" ? { "nvidia.com/gpu": gpus } : gpus) };
  return {
    metadata: { labels, annotations },
    spec: { containers: [{ name: "main", resources: { limits } }], ...spec },
  };
}

/** A cluster in memory, on which the service's pure decisions are carried out at once. Nothing here can fail or race. */
export class World {
  now = Date.parse("2026-01-01T00:00:00Z");
  private serial = 0;
  memory = new SchedulerState();
  nodes: Node[] = [];
  pods: Pod[] = [];
  readonly claims = new Map<string, GpuClaim>();
  readonly queues = new Map<string, GpuQueue>();
  readonly budgets: PodDisruptionBudget[] = [];
  storage: Storage = { claim: () => undefined, volume: () => undefined, classes: [] };
  dra: DraObjects = { template: () => undefined, claim: () => undefined, deviceClass: () => undefined };
  slices: ResourceSlice[] = [];
  resourceClaims: ResourceClaim[] = [];
  hasAutoscaler = false;
  /** When the last cycle asked for the next. */
  wakeAt = Infinity;
  private version = 0;
  private readonly templates = new Map<string, PodTemplate>();
  private readonly classes: PriorityClass[] = [1, 2, 3].map((value) => ({ ...this.object(`p${value}`), value }));
  private epoch = 0;

  constructor() {
    this.classes.push({ ...this.object("polite"), value: 9, preemptionPolicy: "Never" });
  }

  private object(name: string, namespace?: string) {
    const version = String(++this.serial);
    const creationTimestamp = timestamp(new Date((this.now += 1000)));
    return {
      apiVersion: "v1",
      kind: "",
      metadata: { name, namespace, uid: `${name}-${version}`, resourceVersion: version, creationTimestamp },
    };
  }

  node(
    name: string,
    gpus: number,
    { hami, model = "A100", cpu = 64, pods = 110, labels, spec, ...more }: NodeOptions = {},
  ) {
    const base = this.object(name);
    const cards = Array.from({ length: gpus }, (_, i) => `${name}-${i},10,16000,100,${model},${i % 2},true:`);
    const stock = { "nvidia.com/gpu.product": model, "nvidia.com/gpu.memory": "16000" };
    const annotations = hami ? { "hami.io/node-nvidia-register": cards.join("") } : more.annotations;
    const allocatable = { cpu: String(cpu), pods: String(pods), "nvidia.com/gpu": String(hami ? 10 * gpus : gpus) };
    const status = {
      allocatable: { ...allocatable, ...more.allocatable },
      conditions: [{ type: "Ready", status: "True" }],
    };
    this.nodes.push({
      ...base,
      metadata: { ...base.metadata, labels: { ...stock, ...labels }, annotations },
      spec,
      status,
    });
    this.epoch++;
    return this;
  }

  loseNode(name: string) {
    this.nodes = this.nodes.filter(({ metadata }) => metadata.name !== name);
    this.pods = this.pods.filter(({ spec }) => spec.nodeName !== name);
    this.epoch++;
  }

  /** A queue for the namespace of the same name. */
  queue(name: string, spec: Partial<GpuQueue["spec"]> = {}) {
    this.queues.set(name, { ...this.object(name), spec: { namespaces: [name], ...spec } });
    return this;
  }

  /** `key` is `<queue>/<name>`, or a name in queue `q`. */
  submit(key: string, groups: GroupOptions | GroupOptions[] = {}, priorityClassName?: string) {
    const [name = "", namespace = "q"] = key.split("/").reverse();
    const specs = [groups].flat().map(({ name: group = "w", count = 1, minCount, step, ...pod }) => {
      const made = template({ ...pod, spec: { ...pod.spec, priorityClassName } });
      this.templates.set(`${name}/${group}`, made);
      return { name: group, count, minCount, step, shape: shapeOf(made, ""), labels: pod.labels };
    });
    const created = this.object(name, namespace);
    const before = this.claims.get(name) ?? { ...created, metadata: { ...created.metadata, ownerReferences: [OWNER] } };
    this.claims.set(name, { ...before, spec: { ...this.claims.get(name)?.spec, gang: name, groups: specs } });
    if (!("spec" in before)) for (const { shape, count } of specs) this.memory.packing.observe(demandOf(shape), count);
    return this;
  }

  /** Submits and admits. */
  run(key: string, groups?: GroupOptions | GroupOptions[], priorityClassName?: string) {
    this.submit(key, groups, priorityClassName).cycle();
    if (this.phase(key.split("/").at(-1)!) !== "Admitted") throw new Error(`${key} was not admitted`);
    return this;
  }

  /** Sets what a workload's labels and annotations ask of its queue. */
  terms(name: string, terms: GpuClaim["spec"]["terms"]) {
    const claim = this.claims.get(name)!;
    this.claims.set(name, { ...claim, spec: { ...claim.spec, terms } });
    return this;
  }

  /** A pod that Remuda did not book. */
  foreignPod(node: string, options: GroupOptions, namespace = "other") {
    const base = this.object(`foreignPod${this.serial}`, namespace);
    const { spec } = template(options) as unknown as Pod;
    this.pods.push({
      ...base,
      metadata: { ...base.metadata, labels: options.labels, annotations: options.annotations },
      spec: { ...spec, nodeName: node },
    });
    return this;
  }

  /** The claim is deleted, and its tombstone remains. */
  deleteClaim(name: string) {
    const claim = this.claims.get(name)!;
    this.claims.set(name, { ...claim, status: inPhase(claim.status!, "Evicting", new Date(this.now)) });
    return this;
  }

  finish(name: string) {
    this.claims.delete(name);
    this.pods = this.pods.filter((pod) => pod.metadata.labels?.[GANG] !== name);
    return this;
  }

  status(name: string) {
    return this.claims.get(name)?.status;
  }

  phase(name: string) {
    return phaseOf(this.status(name));
  }

  podsOf(name: string) {
    return this.pods.filter((pod) => pod.metadata.labels?.[GANG] === name);
  }

  nodesOf(name: string) {
    return this.status(name)?.members?.map(({ node }) => node);
  }

  nodeInfos() {
    const members = [...this.claims.values()].flatMap((claim) =>
      (claim.status?.members ?? []).map((member) => ({ claim, member })),
    );
    return this.nodes.map((node) => {
      const { name } = node.metadata;
      const pods = this.pods.filter((pod) => nodeOfPod(pod) === name);
      const own = members.filter(({ member }) => member.node === name);
      return buildNode({
        node,
        // The service's inventory may be of earlier versions of the same pods.
        pods: pods.map((pod) => ({ ...pod })),
        inventory: readInventory({
          node,
          devices: [],
          members: own,
          pods,
          slices: this.slices.filter(({ spec }) => spec.nodeName === name),
          claimsAt: (address) => this.resourceClaims.filter((claim) => addressesOf(claim).includes(address)),
        }),
        members: own,
        isDuplicate: () => false,
        unplacedMemberOf: ({ metadata }) => members.find(({ member }) => member.pod?.uid === metadata.uid)?.member.id,
      });
    });
  }

  snapshot(): Snapshot {
    const { classes, storage, epoch, version, now } = this;
    const nodes = this.nodeInfos();
    return {
      nodes,
      devices: new DeviceCatalog(nodes, this.dra),
      claims: [...this.claims.values()],
      queues: [...this.queues.values()],
      namespaceLabels: (name) => ({ "kubernetes.io/metadata.name": name }),
      budgetsIn: (namespace) => this.budgets.filter(({ metadata }) => metadata.namespace === namespace),
      classes,
      storage,
      epoch,
      version,
      now,
    };
  }

  /** One cycle, and its writes. */
  cycle(snapshot = this.snapshot()) {
    const outcome = schedule(snapshot, this.memory, {
      backfillMs: 600_000,
      mostAdmissions: 128,
      mayScaleUp: () => this.hasAutoscaler,
    });
    const now = new Date(this.now);
    for (const admission of outcome.admissions) {
      const { claim, status } = entryOf(admission, `m${this.serial++}`, now);
      this.claims.set(claim.metadata.name, { ...claim, status });
    }
    for (const eviction of outcome.evictions) {
      const { claim } = eviction.victim;
      if (eviction.orphans) this.pods = this.pods.filter((pod) => !eviction.orphans?.includes(pod));
      else this.claims.set(claim.metadata.name, { ...claim, status: statusAfterEviction(eviction, now) });
    }
    this.wakeAt = outcome.wakeAt;
    const victims = (shrinks: boolean) =>
      outcome.evictions
        .filter(({ members }) => shrinks === (members !== undefined))
        .map(({ victim, orphans }) => orphans?.[0]?.metadata.labels?.[GANG] ?? victim.claim.metadata.name)
        .sort();
    const waitReason = (name: string) => outcome.explanations.get(this.claims.get(name)!.metadata.uid);
    return {
      outcome,
      admitted: outcome.admissions.map(({ workload }) => workload.claim.metadata.name),
      scaleUps: outcome.scaleUps.map(({ claim }) => claim.metadata.name),
      evicted: victims(false),
      shrunk: victims(true),
      reason: (name: string) => waitReason(name)?.reason,
      message: (name: string) => waitReason(name)?.message,
    };
  }

  /** The service's reconcile for one claim. */
  sync(name: string) {
    const claim = this.claims.get(name)!;
    const exists = (node: string | undefined) => !node || this.nodes.some(({ metadata }) => metadata.name === node);
    const step = syncClaim(claim, {
      gangPods: new GangPods(claim, this.podsOf(name)),
      isIntact: ({ node }) => exists(node),
      mayUse: (shape, node) => demandOf(shape).mayUse(this.nodeInfos().find((each) => each.name === node)!),
      isReachable: exists,
      ownerless: false,
      timeoutMs: TIMEOUT_MS,
      now: new Date(this.now),
    });
    this.claims.set(name, { ...claim, status: step.status });
    this.pods = this.pods.filter((pod) => !step.podsToDelete?.includes(pod));
    return step;
  }

  /** The owner's reconcile: it has as many pods as it is granted, and notices an eviction once they are gone. */
  obey(name: string) {
    const claim = this.claims.get(name)!;
    this.pods = this.pods.filter(({ metadata }) => !claim.status?.shrink?.pods?.includes(metadata.uid));
    for (const { name: group, count, shape } of claim.spec.groups) {
      const own = this.podsOf(name).filter((pod) => pod.metadata.name.startsWith(`${name}-${group}-`));
      const granted = Math.min(count, claim.status?.granted?.[group] ?? 0);
      this.pods = this.pods.filter((pod) => !own.slice(granted).includes(pod));
      for (let i = own.length; i < granted; i++) {
        const { metadata, spec } = gated(this.templates.get(`${name}/${group}`)!, name, group, shape);
        const base = this.object(`${name}-${group}-${this.serial}`, claim.metadata.namespace);
        this.pods.push({
          ...base,
          metadata: { ...metadata, ...base.metadata, ownerReferences: [OWNER] },
          spec,
        } as unknown as Pod);
      }
    }
    this.claims.set(name, { ...claim, spec: { ...claim.spec, evictionsSeen: claim.status?.eviction?.count } });
    return this;
  }

  /** Lifts the gates of a claim's assigned pods. Those for which `accepts` holds reach their nodes. */
  deliver(name: string, accepts: (node: string | undefined) => boolean = () => true) {
    for (const { id, node, pod: assigned } of this.phase(name) === "Admitted"
      ? (this.status(name)?.members ?? [])
      : []) {
      this.pods = this.pods.map((pod) => {
        if (
          pod.metadata.uid !== assigned?.uid ||
          pod.status ||
          (node && !this.nodes.some(({ metadata }) => metadata.name === node))
        )
          return pod;
        const marks = pod.spec.schedulingGates && { [GANG_MEMBER]: id, [UNGATED_AT]: timestamp(new Date(this.now)) };
        const metadata = { ...pod.metadata, annotations: { ...pod.metadata.annotations, ...marks } };
        const status = accepts(node) ? { phase: "Running", startTime: timestamp(new Date(this.now)) } : undefined;
        return {
          ...pod,
          metadata,
          spec: { ...pod.spec, schedulingGates: undefined, nodeName: status && node },
          status,
        };
      });
    }
    return this;
  }

  /** Lets a claim's owner, the service and the kubelets each do their part. */
  settle(name: string, accepts?: (node: string | undefined) => boolean) {
    this.obey(name).sync(name);
    this.deliver(name, accepts).sync(name);
    return this;
  }

  /** Runs cycles and lets everyone act on them until nothing changes. Gives how many gangs were evicted or shrunk. */
  converge(mostRounds = 100) {
    let evictions = 0;
    for (let round = 0, quiet = 0; quiet < 2; round++) {
      if (round === mostRounds) throw new Error(`still not settled after ${evictions} evictions`);
      const { admitted, evicted, shrunk } = this.cycle();
      evictions += evicted.length + shrunk.length;
      for (const name of this.claims.keys()) this.settle(name);
      quiet = admitted.length + evicted.length + shrunk.length > 0 || this.wakeAt <= this.now ? 0 : quiet + 1;
    }
    return evictions;
  }

  /** The cards that a queue's claims hold. */
  used(queue: string) {
    const own = [...this.claims.values()].filter(({ metadata }) => metadata.namespace === queue);
    return heldBy(own.flatMap(({ status }) => status?.members ?? []));
  }
}
