import { DEVICE_NODE, type Node } from "@remuda/core/resources";

const LONGEST_LABEL = 63;

/** The labels by which llmos-gpu-stack marks a pod with its cards. */
export function deviceLabels(names: readonly string[]): Record<string, string> {
  const fitting = names.filter((name) => name.length <= LONGEST_LABEL);
  return Object.fromEntries(fitting.map((name) => [`gpustack.llmos.ai/${name}`, "true"]));
}

/** The label by which it marks a GPUDevice with its node. */
export function nodeLabel({ metadata: { name } }: Node): Record<string, string> | undefined {
  return name.length <= LONGEST_LABEL ? { [DEVICE_NODE]: name } : undefined;
}
