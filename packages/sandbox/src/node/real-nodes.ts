import type { Kube } from "@remuda/core/kube";
import type { ControlPlane } from "../control-plane.ts";
import { serveTunnels } from "../tunnel.ts";
import type { Workspace } from "../workspace.ts";
import { nodeIdentities } from "./network.ts";
import { RealNode } from "./real-node.ts";

/** Real nodes, each with `gpus` stand-in cards. Every pair has a link of its own, so none depends on a third. */
export async function startRealNodes(
  workspace: Workspace,
  plane: ControlPlane,
  kube: Kube,
  { count = 1, gpus = 0 }: { count?: number; gpus?: number },
): Promise<RealNode[]> {
  const alone = count === 1;
  const starts = nodeIdentities(count).map((identity) =>
    RealNode.start(workspace, plane, kube, { ...identity, gpus, alone }),
  );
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
