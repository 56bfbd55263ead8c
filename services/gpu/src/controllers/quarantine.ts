import type { Factory } from "@remuda/core/controller";
import {
  AttemptRecordMetadata,
  controllerOf,
  GANG,
  type KubeObject,
  NODE_FAILURE,
  type Node,
  nodeFailure,
  type Pod,
  parseJson,
  QUARANTINED,
  timestamp,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { asksForGpus } from "@remuda/core/workload";
import { LRUCache } from "lru-cache";
import { type Evidence, mostSetAside, Suspicion } from "../health/suspicion.ts";
import { ClaimCache } from "../ledger/claim-cache.ts";
import { NodeCache } from "../ledger/node-cache.ts";
import { isAccepted } from "../ledger/pods.ts";
import { type Settings, settingsToken } from "../settings.ts";

/** The pods of one owner that start within this time are one run. */
const RUN_MS = 60_000;
const MOST_NAMED = 10;

export function isQuarantined({ spec }: Node): boolean {
  return spec?.taints?.some(({ key }) => key === QUARANTINED) ?? false;
}

/** The annotation outlasts the taint, and so tells a process of a release that it did not see. */
function wasSetAside(node: Node): boolean {
  return isQuarantined(node) || node.metadata.annotations?.[QUARANTINED] !== undefined;
}

/** Sets aside the nodes on which different users' workloads keep failing first. A standby keeps the same scores. */
@injectable()
export class Quarantine {
  private readonly suspicion = new Suspicion();
  private readonly counted = new LRUCache<string, true>({ max: 20_000, ttl: RUN_MS });
  private readonly startedAt = timestamp(new Date());
  /** Nodes whose taint is being written, which count against the limit already. */
  private readonly tainting = new Set<string>();

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(settingsToken) private readonly settings: Settings,
    @inject(ClaimCache) private readonly claims: ClaimCache,
    @inject(NodeCache) private readonly nodeCache: NodeCache,
  ) {}

  register(): void {
    const { node: nodes, pod: pods } = this.factory.core;
    pods.cache.listen((before, after) => {
      if (before && after && !isAccepted(before) && isAccepted(after) && asksForGpus(after)) this.noteStart(after);
    });
    this.factory.for(AttemptRecordMetadata).cache.listen((before, after) => {
      if (after && before?.metadata.annotations?.[NODE_FAILURE] !== after.metadata.annotations?.[NODE_FAILURE])
        this.noteFailure(after);
    });
    nodes.cache.listen((before, after) => {
      if (before && (!after || (wasSetAside(before) && !isQuarantined(after))))
        this.suspicion.forget(before.metadata.name);
    });
    nodes.onChange((node) => node && this.reconcile(node));
  }

  private noteStart(pod: Pod): void {
    const { namespace = "", labels, uid } = pod.metadata;
    const run = labels?.[GANG] ?? controllerOf(pod)?.uid ?? uid;
    const isFirst = (key: string): boolean => !this.counted.has(key) && Boolean(this.counted.set(key, true));
    if (isFirst(run)) this.suspicion.started(this.claims.memberOf(pod)?.claim.spec.terms?.user ?? namespace);
    if (isFirst(`${run} ${pod.spec.nodeName}`)) this.suspicion.ranOn(pod.spec.nodeName ?? "");
  }

  /** A failure from before this process began is left out, since the runs that went well then are not known. */
  private noteFailure({ metadata }: KubeObject): void {
    const failure = parseJson(nodeFailure, metadata.annotations?.[NODE_FAILURE]);
    if (!failure || metadata.creationTimestamp < this.startedAt) return;
    this.suspicion.failed(failure);
    this.factory.core.node.enqueue({ name: failure.node });
  }

  private async reconcile(node: Node): Promise<void> {
    const { metadata } = node;
    if (isQuarantined(node)) return;
    if (wasSetAside(node)) {
      await this.factory.core.node.client.patchIfUnchanged(metadata, {
        metadata: { annotations: { [QUARANTINED]: null } },
      });
      return this.factory.recorder.normal(
        node,
        "Released",
        "Its taint has been removed, so GPUs are booked on it again",
      );
    }

    const evidence = this.suspicion.verdictOn(metadata.name);
    if (!evidence) return;
    if (this.hasRoomForOneMore()) return this.setAside(node, summaryOf(evidence));
    const message = `Workloads keep failing first on it. It stays in service, since GPU_QUARANTINE_PERCENT allows no more nodes to be set aside`;
    this.factory.recorder.warning(node, "QuarantineFull", message);
  }

  private hasRoomForOneMore(): boolean {
    const withGpus = this.factory.core.node.cache
      .list()
      .filter(({ metadata }) => this.nodeCache.devicesOn(metadata.name).length > 0);
    const out = withGpus.filter((node) => isQuarantined(node) || this.tainting.has(node.metadata.name));
    return out.length < mostSetAside(withGpus.length, this.settings.GPU_QUARANTINE_PERCENT);
  }

  /** A JSON patch, since the cached taints lack fields that a merge patch of the list would erase. */
  private async setAside(node: Node, evidence: string): Promise<void> {
    const { metadata, spec } = node;
    const taint = { key: QUARANTINED, effect: "NoSchedule" };
    const patch = [
      spec?.taints
        ? { op: "add", path: "/spec/taints/-", value: taint }
        : { op: "add", path: "/spec/taints", value: [taint] },
      ...(metadata.annotations ? [] : [{ op: "add", path: "/metadata/annotations", value: {} }]),
      { op: "add", path: `/metadata/annotations/${QUARANTINED.replace("/", "~1")}`, value: evidence },
    ];
    this.tainting.add(metadata.name);
    try {
      await this.factory.core.node.client.patch(metadata, patch, { type: "json", ifVersion: metadata.resourceVersion });
    } finally {
      this.tainting.delete(metadata.name);
    }
    const release = `kubectl taint node ${metadata.name} ${QUARANTINED}-`;
    this.factory.recorder.warning(node, "Quarantined", `It is set aside: ${evidence}. Release it with: ${release}`);
  }
}

function summaryOf(evidence: readonly Evidence[]): string {
  const users = new Set(evidence.map(({ user }) => user)).size;
  const named = evidence.slice(-MOST_NAMED).map(({ workload, cause }) => `${workload} (${cause})`);
  return `${evidence.length} workloads of ${users} users failed first on it, the last of them ${named.join(", ")}`;
}
