import type { Kube } from "@remuda/core/kube";
import type { ControlPlane } from "../control-plane.ts";
import type { Card } from "../nvidia/cards.ts";
import { serveTunnels } from "../tunnel.ts";
import type { Workspace } from "../workspace.ts";
import { nodeIdentities } from "./network.ts";
import { RealNode } from "./real-node.ts";
import { workloadImages } from "./workload-images.ts";

export interface RealNodesOptions {
  /** One unless given. */
  count?: number;
  /** How many stand-ins for cards each has. */
  gpus?: number;
  /** Real cards, which are dealt out to the nodes in turn. */
  cards?: readonly Card[];
  /** The prefix of an environment in the cache, for the PyTorch image. By default it has PyTorch for CPUs. */
  pytorch?: string | undefined;
}

/** Real nodes. Every pair has a link of its own, so none depends on a third. */
export async function startRealNodes(
  workspace: Workspace,
  plane: ControlPlane,
  kube: Kube,
  { count = 1, gpus = 0, cards = [], pytorch }: RealNodesOptions,
): Promise<RealNode[]> {
  const alone = count === 1;
  const images = await workloadImages(workspace, pytorch);
  const starts = nodeIdentities(count).map((identity, node) => {
    const own = cards.filter((_, index) => index % count === node);
    return RealNode.start(workspace, plane, kube, { ...identity, gpus, cards: own, images, alone });
  });
  // If one fails, the others must not go on starting while the workspace is cleaned up.
  await Promise.allSettled(starts);
  const nodes = await Promise.all(starts);
  if (alone) return nodes;

  for (const [i, node] of nodes.entries()) for (const other of nodes.slice(i + 1)) await node.link(other);
  const egress = await serveTunnels(plane.egressSocket, async (host, port) => {
    // Any node can reach a Service.
    const node = nodes.find((each) => each.hosts(host)) ?? nodes.find(({ daemon }) => daemon.running);
    if (!node) throw new Error("every node has stopped");
    return node.dial(host, port);
  });
  workspace.defer(() => egress.close());
  return nodes;
}
