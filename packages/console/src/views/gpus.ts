import { type CardCounts, countCards, type MappedNode, readCardMap } from "@remuda/client";
import { z } from "zod";
import type { View } from "./view.ts";

const params = z.object({});

export interface GpuMap {
  counts: CardCounts;
  items: (MappedNode & { key: string })[];
}

export const gpus: View<typeof params, GpuMap> = {
  params,
  async read({ kube, options }) {
    const nodes = await readCardMap(kube, options.topologyLevels);
    return { counts: countCards(nodes), items: nodes.map((node) => ({ ...node, key: node.name })) };
  },
};
