import type { Factory } from "@remuda/core/controller";
import { ignore, isNotFound } from "@remuda/core/kube";
import type { Node } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { nodeShielding, SHIELDED_BY_US } from "../autoscaling/shields.ts";
import { NodeCache } from "../ledger/node-cache.ts";
import { Autoscalers } from "./autoscalers.ts";

/** Most bookings have their pods within this time, and so cost no write. */
const SETTLE_MS = 2000;

/** Keeps autoscalers from removing a node that is booked and looks empty, as while a gang's earlier stage runs. */
@injectable()
export class NodeShields {
  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(NodeCache) private readonly nodeCache: NodeCache,
    @inject(Autoscalers) private readonly autoscalers: Autoscalers,
  ) {}

  register(): void {
    const { node: nodes } = this.factory.core;
    nodes.onChange((node) => node && this.reconcile(node));
    this.nodeCache.onNodeChanged((name) => {
      if (this.mayNeedChange(nodes.cache.get({ name }))) nodes.enqueueAfter({ name }, SETTLE_MS);
    });
  }

  private mayNeedChange(node: Node | undefined): boolean {
    return node?.metadata.annotations?.[SHIELDED_BY_US] !== undefined || this.autoscalers.isAnyInUse;
  }

  private async reconcile(node: Node): Promise<void> {
    if (!this.mayNeedChange(node)) return;
    const booked = this.nodeCache.node(node.metadata.name)?.booked ?? [];
    // A booked pod that is there has shields of its own.
    const annotations = nodeShielding(node, booked.length > 0 && booked.every(({ pod }) => !pod?.spec.nodeName));
    if (!annotations) return;
    await this.factory.core.node.client
      .patchIfUnchanged(node.metadata, { metadata: { annotations } })
      .catch(ignore(isNotFound));
  }
}
