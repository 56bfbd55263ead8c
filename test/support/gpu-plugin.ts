import { join } from "node:path";
import { Node, Pod } from "@remuda/core/resources";
import type { Sandbox } from "@remuda/sandbox";
import { serveDevicePlugin } from "@remuda/sandbox/device-plugin";
import { hamiNode } from "./gpu.ts";

const TO_ALLOCATE = "hami.io/vgpu-devices-to-allocate";
const LOCK = "hami.io/mutex.lock";

/**
 * A stand-in for HAMi's device plugin on the real kubelet. Like the real one it is not told which pod a call is for,
 * and serves whichever the node's lock names. There are no cards, so it only sets a container's environment.
 */
export async function runHamiPlugin({ kube, node, workspace }: Sandbox, cards: number) {
  const [nodes, pods] = [kube.client(Node), kube.client(Pod)];

  async function allocate({ length: count }: string[]) {
    const [, namespace, name] = (await nodes.get(node))?.metadata.annotations?.[LOCK]?.split(",") ?? [];
    const pod = name ? await pods.get({ namespace, name }) : undefined;
    const entries = pod?.metadata.annotations?.[TO_ALLOCATE]?.split(";") ?? [];
    const next = entries.findIndex(Boolean);
    const given = (entries[next] ?? "")
      .split(":")
      .filter(Boolean)
      .map((card) => card.split(","));
    if (!pod || given.length !== count)
      throw new Error(`the kubelet wants ${count} cards, and pod ${name} has ${given.length}`);

    const left = entries.with(next, "");
    const done = !left.some(Boolean);
    const annotations = { [TO_ALLOCATE]: left.join(";"), "hami.io/bind-phase": done ? "success" : "allocating" };
    await pods.patch(pod.metadata, { metadata: { annotations } });
    if (done) await nodes.patch(node, { metadata: { annotations: { [LOCK]: null } } });
    const envs = Object.fromEntries([
      ["NVIDIA_VISIBLE_DEVICES", given.map(([uuid]) => uuid).join(",")],
      ["CUDA_DEVICE_SM_LIMIT", given[0]![3]!],
      ...given.map(([, , memory], i) => [`CUDA_DEVICE_MEMORY_LIMIT_${i}`, `${memory}m`]),
    ]);
    return { envs };
  }

  const deviceIds = Array.from({ length: 10 * cards }, (_, slot) => `slot-${slot}`);
  const plugin = { resourceName: "nvidia.com/gpu", deviceIds, allocate };
  workspace.defer(await serveDevicePlugin(join(node.kubeletFolder, "device-plugins"), plugin));
  await nodes.patch(node, { metadata: { annotations: hamiNode(node.name, cards).annotations } });
}
