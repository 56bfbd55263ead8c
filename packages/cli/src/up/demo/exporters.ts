// A stand-in for dcgm-exporter on each node. A card reads as busy as the pod that is booked on it pretends to be.
import { keepRunning, pause, SILENT } from "@remuda/core/kube";
import { GpuClaim, GpuDevice, type Pod } from "@remuda/core/resources";
import { IMAGES, type Sandbox } from "@remuda/sandbox";
import { FAILED_CARD, NODES } from "./cluster.ts";
import { behaviourOf } from "./jobs.ts";

const PORT = 9400;
const FELL_OFF_THE_BUS = 79;
const REFRESH_MS = 5000;

interface Bookings {
  devices: GpuDevice[];
  /** By the name of a device. */
  pods: Map<string, Pod>;
}

async function readBookings({ kube, simulated }: Sandbox): Promise<Bookings> {
  const [devices, claims] = await Promise.all([kube.client(GpuDevice).list(), kube.client(GpuClaim).list()]);
  const pods = new Map<string, Pod>();
  for (const { metadata, status } of claims.items) {
    for (const member of status?.members ?? []) {
      const pod = member.pod && simulated.pods.cache.get({ namespace: metadata.namespace, name: member.pod.name });
      if (pod?.status?.phase === "Running") for (const card of member.cards ?? []) pods.set(card, pod);
    }
  }
  return { devices: devices.items, pods };
}

function seriesOf({ metadata, status = {} }: GpuDevice, pod: Pod | undefined): string[] {
  const { index = 0, uuid = `GPU-${metadata.name}`, vram = 0, used = 0, nodeName } = status;
  const user = pod ? `,namespace="${pod.metadata.namespace}",pod="${pod.metadata.name}"` : "";
  const steady = [...Buffer.from(pod?.metadata.labels?.["jobset.sigs.k8s.io/jobset-name"] ?? "")].reduce(
    (a, b) => a + b,
    0,
  );
  const busy = pod && behaviourOf(pod) !== "idles" ? Math.min(used || 1, 1) * (96 - (steady % 45) - (index % 3)) : 0;
  const figures = {
    GPU_UTIL: Math.round(busy),
    FB_USED: pod ? Math.round((vram * (10 + 0.8 * busy)) / 100) : 0,
    XID_ERRORS: nodeName === FAILED_CARD.node && index === FAILED_CARD.index ? FELL_OFF_THE_BUS : 0,
  };
  return Object.entries(figures).map(
    ([name, value]) => `DCGM_FI_DEV_${name}{gpu="${index}",UUID="${uuid}"${user}} ${value}\n`,
  );
}

export async function simulateExporters(sandbox: Sandbox, signal: AbortSignal): Promise<void> {
  let bookings = await readBookings(sandbox);
  void keepRunning("reading the bookings", SILENT, signal, async () => {
    await pause(REFRESH_MS, signal);
    bookings = await readBookings(sandbox);
  });
  sandbox.simulated.serve(PORT, ({ spec: { nodeName } }) => (_, response) => {
    const own = bookings.devices.filter(({ status }) => status?.nodeName === nodeName);
    response.end(own.flatMap((device) => seriesOf(device, bookings.pods.get(device.metadata.name))).join(""));
  });
  const exporters = NODES.map(({ name }) => ({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: `exporter-${name}`, labels: { app: "nvidia-dcgm-exporter" } },
    spec: {
      nodeName: name,
      containers: [{ name: "exporter", image: IMAGES.busybox, ports: [{ containerPort: PORT }] }],
    },
  }));
  await sandbox.apply(exporters, "gpu-operator");
}
