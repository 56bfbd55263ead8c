import { type Labels, type Node, toUnits } from "@remuda/core/resources";
import { isWholeAccelerator, NEURON_CORE } from "@remuda/core/workload";
import type { DeviceBackend, NodeFacts } from "../backend.ts";
import { MOST_CARDS, ordinalName, type Report, type Reported } from "../report.ts";

/** By the domain of a resource's name. */
const VENDORS: Record<string, string> = {
  "amd.com": "AMD",
  "google.com": "Google",
  "aws.amazon.com": "AWS",
  "habana.ai": "Intel",
};

const MODEL_LABELS = ["amd.com/gpu.product-name", "cloud.google.com/gke-tpu-accelerator", "habana.ai/product.name"];

/** Other vendors' device plugins, which give a count and nothing else. */
export const counted: DeviceBackend = {
  source: "Stock",
  manages: ({ node }) => acceleratorsOf(node).length > 0,
  readCards: countedReport,
  // Their cards have `countedAs`, and show their users as all such cards do.
  addUnbooked: () => undefined,
};

function capacityOf({ status }: Node): Labels {
  return status?.capacity ?? status?.allocatable ?? {};
}

/** Several names are taken for the same cards, as Neuron's are. */
function acceleratorsOf(node: Node): string[] {
  const capacity = capacityOf(node);
  return Object.keys(capacity).filter((name) => isWholeAccelerator(name) && toUnits(capacity[name] ?? 0) > 0);
}

function countedReport({ node }: NodeFacts): Report {
  const resources = acceleratorsOf(node);
  const [resource = ""] = resources;
  const [domain = "", kind = ""] = resource.split("/");
  const capacity = capacityOf(node);
  const count = toUnits(capacity[resource] ?? 0);
  const working = toUnits(node.status?.allocatable?.[resource] ?? 0);
  const cores = toUnits(capacity[NEURON_CORE] ?? 0);
  const model = MODEL_LABELS.map((label) => node.metadata.labels?.[label]).find(Boolean) ?? kind;

  const cards = Array.from(
    { length: Math.min(count, MOST_CARDS) },
    (_, index): Reported => ({
      name: ordinalName(node.metadata.name, index),
      index,
      vendor: VENDORS[domain] ?? domain,
      type: model,
      slots: 1,
      memoryMiB: 0,
      cores: 100,
      numa: 0,
      healthy: index < working,
      closed: true,
      countedAs: [...resources, NEURON_CORE],
    }),
  );
  return {
    cards,
    gpusPerUnit: {
      ...Object.fromEntries(resources.map((name) => [name, 1])),
      ...(cores > 0 && { [NEURON_CORE]: count / cores }),
    },
    pluginDown: working === 0 ? "silent" : undefined,
  };
}
