// What the chart needs of a real node. The images are laid out as deploy/Dockerfile's are, on this machine's Node.
import { copyFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import type { BusOptions } from "@remuda/core/events";
import { Secret } from "@remuda/core/resources";
import { addProgram, findProgram, projectFile, run, type Sandbox, SERVICES } from "@remuda/sandbox";
import type { TestCluster } from "./cluster.ts";

export const SYSTEM = "control";
export const NATS_IMAGE = "nats:test";

function loadImage({ node }: Sandbox, name: string, fill: (app: string) => unknown) {
  return node.loadImage({
    names: [name],
    entrypoint: ["node", "/app/main.mjs"],
    async fill(root) {
      await addProgram(root, process.execPath, "/usr/local/bin/node");
      mkdirSync(join(root, "app"));
      await fill(join(root, "app"));
    },
  });
}

/** `remuda/<service>:<tag>`, from a checkout that has been built. */
export async function loadServiceImages(sandbox: Sandbox, checkout: string, tag: string) {
  for (const service of SERVICES) {
    const bundle = join(checkout, "services", service, "dist/main.js");
    await loadImage(sandbox, `remuda/${service}:${tag}`, (app) => copyFileSync(bundle, join(app, "main.mjs")));
  }
}

export function loadOneImage(sandbox: Sandbox, name: string) {
  return loadImage(sandbox, name, (app) => run([process.execPath, "scripts/image.js", app], { cwd: projectFile() }));
}

/** NATS's image, a volume of no class for each server, and a namespace under the restricted profile. */
export async function prepareForChart(sandbox: Sandbox, servers: number) {
  const nats = await findProgram("nats-server");
  await sandbox.node.loadImage({
    names: [NATS_IMAGE],
    async fill(root) {
      await addProgram(root, nats, "/usr/local/bin/nats-server");
    },
  });

  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  await sandbox.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: SYSTEM, labels } });
  for (let i = 0; i < servers; i++) {
    const path = sandbox.workspace.path("volumes", String(i));
    mkdirSync(path, { recursive: true });
    await sandbox.apply(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: volume-${i}}
spec:
  capacity: {storage: 4Gi}
  accessModes: [ReadWriteOnce]
  local: {path: ${path}}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}}`);
  }
}

/** The way to the release's NATS as the integration user, through a loopback port. */
export async function natsAccess(cluster: TestCluster): Promise<BusOptions> {
  const { node, workspace } = cluster.sandbox;
  const [server] = await cluster.pods(SYSTEM, "app.kubernetes.io/component=nats");
  const secret = async (name: string) => (await cluster.get(Secret, { namespace: SYSTEM, name }))?.data;
  const tls = await secret("remuda-nats-tls");
  return {
    url: `nats://127.0.0.1:${await node.forward(server!.status!.podIP!, 4222)}`,
    user: "integration",
    password: atob((await secret("remuda-nats-integration"))!.integration!),
    caFile: tls && workspace.write("nats-ca.crt", atob(tls["ca.crt"]!)),
  };
}
