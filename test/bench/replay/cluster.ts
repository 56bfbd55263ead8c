import { type GpuClaim, type GpuQueue, groupBy, type Node, timestamp } from "@remuda/core/resources";
import { shapeOf } from "@remuda/core/workload";
import { readInventory } from "../../../services/gpu/src/devices/inventory.ts";
import { buildNode } from "../../../services/gpu/src/ledger/build-node.ts";
import type { NodeInfo } from "../../../services/gpu/src/ledger/node-info.ts";
import { DeviceCatalog } from "../../../services/gpu/src/scheduler/device-needs.ts";
import type { Snapshot } from "../../../services/gpu/src/scheduler/snapshot.ts";
import type { QueueSpecs } from "./trace.ts";

export const CARDS = 8;
const nothing = () => undefined;

function object(name: string, now: number, namespace?: string) {
  const metadata = { name, namespace, uid: name, resourceVersion: "1", creationTimestamp: timestamp(new Date(now)) };
  return { apiVersion: "", kind: "", metadata };
}

const shapes = Array.from({ length: CARDS + 1 }, (_, gpus) =>
  shapeOf({ spec: { containers: [{ name: "main", resources: { limits: { "nvidia.com/gpu": gpus } } }] } }, ""),
);

/** A job of up to 8 cards is one pod. A larger one takes whole nodes. */
export function claimOf(name: string, team: string, gpus: number, maxRunSeconds: number, now: number): GpuClaim {
  const groups = [{ name: "job", count: Math.ceil(gpus / CARDS), shape: shapes[Math.min(gpus, CARDS)]! }];
  return { ...object(name, now, team), spec: { gang: name, groups, terms: { maxRunSeconds } } };
}

/** A stand-in for the API server and the caches: nodes of 8 cards, and claims whose pods start and stop at once. */
export class ReplayCluster {
  readonly claims = new Map<string, GpuClaim>();
  private readonly nodes = new Map<string, Node>();
  private readonly infos = new Map<string, NodeInfo>();
  private readonly stale = new Set<string | undefined>();
  private readonly fixed;
  private version = 0;

  constructor(nodes: number, queues: QueueSpecs) {
    for (let i = 0; i < nodes; i++) {
      const name = `node-${i}`;
      const allocatable = { pods: "110", "nvidia.com/gpu": String(CARDS) };
      this.nodes.set(name, {
        ...object(name, 0),
        status: { allocatable, conditions: [{ type: "Ready", status: "True" }] },
      });
      this.stale.add(name);
    }
    this.fixed = {
      queues: [...queues].map(
        ([name, spec]): GpuQueue => ({
          ...object(name, 0),
          spec: { ...spec, namespaces: [name], placement: "Remuda" },
        }),
      ),
      classes: [],
      storage: { claim: nothing, volume: nothing, classes: [] },
      devices: new DeviceCatalog([], { template: nothing, claim: nothing, deviceClass: nothing }),
      namespaceLabels: nothing,
      budgetsIn: () => [],
      epoch: 0,
    };
  }

  set(name: string, claim: GpuClaim | undefined) {
    for (const each of [this.claims.get(name), claim])
      for (const { node } of each?.status?.members ?? []) this.stale.add(node);
    if (claim) this.claims.set(name, claim);
    else this.claims.delete(name);
    this.version++;
  }

  snapshot(now: number): Snapshot {
    const claims = [...this.claims.values()];
    const listed = claims.flatMap((claim) =>
      (claim.status?.members ?? []).filter(({ node }) => this.stale.has(node)).map((member) => ({ claim, member })),
    );
    const byNode = groupBy(listed, ({ member }) => member.node);
    for (const name of this.stale) {
      const facts = { node: this.nodes.get(name!)!, members: byNode.get(name) ?? [], pods: [] };
      const inventory = readInventory({ ...facts, devices: [], slices: [], claimsAt: () => [] });
      this.infos.set(name!, buildNode({ ...facts, inventory, isDuplicate: () => false, unplacedMemberOf: nothing }));
    }
    this.stale.clear();
    return { ...this.fixed, nodes: [...this.infos.values()], claims, version: this.version, now };
  }
}
