// Runs NVIDIA's and HAMi's real node software as pods on a real kubelet. The cards are those of NVIDIA's mock NVML.

import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Node, Pod } from "@remuda/core/resources";
import { addProgram, type RealNode, SYSTEM_NAMESPACE, waitFor } from "@remuda/sandbox";
import type { TestCluster } from "./cluster.ts";

const { NVIDIA_PROGRAMS = "" } = process.env;
export const noNvidia = !NVIDIA_PROGRAMS && "set NVIDIA_PROGRAMS to the folder that docs/devices.md describes";

const IMAGE = "nvidia:test";
const PROGRAMS = ["nvidia-device-plugin", "gpu-feature-discovery", "hami-device-plugin", "gpu-kubelet-plugin"];
const DRIVER_VERSION = "550.163.01";

/** Where the pods see a folder that the test can write to. */
export const SETTINGS = "/settings";

const ACCOUNT = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: nvidia}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: nvidia}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: nvidia, namespace: ${SYSTEM_NAMESPACE}}]`;

export class MockGpuNode {
  private constructor(
    private readonly cluster: TestCluster,
    readonly node: RealNode,
  ) {}

  /** Gives a node the eight cards of one of the mock's profiles. */
  static async on(cluster: TestCluster, node: RealNode, profile: string) {
    await cluster.sandbox.apply(ACCOUNT, SYSTEM_NAMESPACE);
    await node.loadImage({
      names: [IMAGE],
      env: { LD_LIBRARY_PATH: "/driver-root/usr/lib64", MOCK_NVML_CONFIG: `${SETTINGS}/cards.yaml` },
      async fill(root) {
        for (const name of PROGRAMS) await addProgram(root, join(NVIDIA_PROGRAMS, name), `/usr/bin/${name}`);
        const libraries = "/driver-root/usr/lib64";
        const library = `libnvidia-ml.so.${DRIVER_VERSION}`;
        await addProgram(root, join(NVIDIA_PROGRAMS, "libnvidia-ml.so.1"), `${libraries}/${library}`);
        symlinkSync(library, join(root, libraries, "libnvidia-ml.so.1"));
        // The DRA driver looks for these, and runs none of them here.
        for (const file of ["driver-root/usr/bin/nvidia-smi", "usr/bin/nvidia-cdi-hook"]) {
          mkdirSync(join(root, file, ".."), { recursive: true });
          writeFileSync(join(root, file), "#!/bin/sh\n", { mode: 0o755 });
        }
      },
    });
    const mock = new MockGpuNode(cluster, node);
    mkdirSync(mock.settings(), { recursive: true });
    // NVML gives a PCI domain eight digits, and the DRA driver relies on that.
    const cards = readFileSync(join(NVIDIA_PROGRAMS, `configs/mock-nvml-config-${profile}.yaml`), "utf8");
    writeFileSync(mock.settings("cards.yaml"), cards.replaceAll('bus_id: "0000:', 'bus_id: "00000000:'));
    await cluster.kube.client(Node).patch(node, { metadata: { labels: { pool: node.name } } });
    return mock;
  }

  private settings(name = "") {
    return join(this.node.kubeletFolder, "test-settings", name);
  }

  /** Writes a file, as JSON, to the pods' `SETTINGS`. */
  write(name: string, content: object) {
    writeFileSync(this.settings(name), JSON.stringify(content));
  }

  private ref(name: string) {
    return { namespace: SYSTEM_NAMESPACE, name: `${name}-${this.node.name}` };
  }

  async start(name: string, script: string, env: Record<string, string> = {}) {
    const folders = {
      "/var/lib/kubelet": "/var/lib/kubelet",
      "/var/lib/hami": "/var/lib/hami",
      [SETTINGS]: "/var/lib/kubelet/test-settings",
    };
    const mounts = Object.entries(folders).map(([mountPath, path], i) => ({ name: `host-${i}`, mountPath, path }));
    const container = {
      name: "main",
      image: IMAGE,
      imagePullPolicy: "Never",
      command: ["sh", "-ec", script],
      env: Object.entries({ NODE_NAME: this.node.name, ...env }).map(([name, value]) => ({ name, value })),
      // The mock answers a wait for events at once, so a plugin that watches the cards' health never rests.
      resources: { requests: { cpu: "10m" }, limits: { cpu: "200m" } },
      securityContext: { privileged: true },
      volumeMounts: mounts.map(({ name, mountPath }) => ({ name, mountPath })),
    };
    const spec = {
      nodeName: this.node.name,
      serviceAccountName: "nvidia",
      restartPolicy: "Never",
      containers: [container],
      volumes: mounts.map(({ name, path }) => ({ name, hostPath: { path, type: "DirectoryOrCreate" } })),
    };
    await this.cluster.kube.client(Pod).create({ metadata: this.ref(name), spec });
  }

  async stop(name: string) {
    await this.cluster.kube.client(Pod).delete(this.ref(name));
    await waitFor(`${name} to stop`, async () => !(await this.cluster.get(Pod, this.ref(name))), {
      timeoutMs: 120_000,
    });
  }

  /** Runs feature discovery once, and puts its labels on the node, as Node Feature Discovery would. */
  async discoverFeatures(flags = "") {
    const once = "--oneshot --no-timestamp --use-node-feature-api=false --device-discovery-strategy=nvml";
    await this.start("discovery", `gpu-feature-discovery ${once} --machine-type-file= --output-file= ${flags}`);
    await this.cluster.until(Pod, this.ref("discovery"), ({ status }) => status?.phase === "Succeeded", 120_000);
    const log = await this.cluster.sandbox.podLog(this.ref("discovery"));
    await this.stop("discovery");
    const labels = Object.fromEntries([...log.matchAll(/^(nvidia\.com\/\S+?)=(.*)$/gm)].map((line) => line.slice(1)));
    await this.cluster.kube.client(Node).patch(this.node, { metadata: { labels } });
  }

  offers(resource: string, count: number) {
    return this.cluster.until(
      Node,
      this.node,
      ({ status }) => status?.allocatable?.[resource] === String(count),
      120_000,
    );
  }
}
