import { readFileSync } from "node:fs";
import type { Manifest } from "@remuda/core/resources";
import { freePort, readManifests, type Sandbox } from "@remuda/sandbox";
import type { Operator } from "../arena.ts";

export const UNTHROTTLED = { qps: 5000, burst: 10_000 };
export const WORKERS = 32;

const crdsIn = (folder: string, group: RegExp) =>
  readManifests(folder).filter(
    ({ kind, metadata }) => kind === "CustomResourceDefinition" && group.test(metadata.name),
  );

async function launch({ workspace, plane }: Sandbox, name: string, command: string[]) {
  // A webhook server looks for its certificate under TMPDIR.
  const daemon = workspace.spawn(name, { command, env: { KUBECONFIG: plane.kubeconfig, TMPDIR: workspace.folder } });
  await daemon.until("to start its workers", () => daemon.log().includes("Starting workers"));
  return daemon;
}

/** `manifests` is a folder with the peer's own CRDs. Without it, the peer runs on Remuda's. */
export function kubeRay(binary: string, manifests: string | undefined): Operator {
  const tuning = [`--reconcile-concurrency=${WORKERS}`, `--qps=${UNTHROTTLED.qps}`, `--burst=${UNTHROTTLED.burst}`];
  const local = [
    "--metrics-addr=0",
    "--health-probe-bind-address=0",
    "--enable-leader-election=false",
    "--use-kubernetes-proxy",
  ];
  return {
    name: "KubeRay, tuned",
    crds: manifests ? crdsIn(manifests, /\.ray\.io$/) : undefined,
    start: async ({ sandbox }) => [await launch(sandbox, "kuberay", [binary, ...local, ...tuning])],
  };
}

/** `manifests` is a folder with both operators' CRDs and webhook configurations. */
export function trainerWithJobSet(binaries: { trainer: string; jobset: string }, manifests: string): Operator {
  const configurations = {
    trainer: {
      apiVersion: "config.trainer.kubeflow.org/v1alpha1",
      certManagement: { enable: false },
      controller: { groupKindConcurrency: { "TrainJob.trainer.kubeflow.org": WORKERS } },
    },
    jobset: { apiVersion: "config.jobset.x-k8s.io/v1alpha1", internalCertManagement: { enable: false } },
  };

  async function start(sandbox: Sandbox, name: "trainer" | "jobset") {
    const port = await freePort();
    const config = sandbox.workspace.write(`${name}.json`, {
      ...configurations[name],
      kind: "Configuration",
      webhook: { host: "127.0.0.1", port },
      metrics: { bindAddress: "0" },
      health: { healthProbeBindAddress: "0" },
      leaderElection: { leaderElect: false },
      clientConnection: UNTHROTTLED,
    });
    const daemon = await launch(sandbox, name, [binaries[name], `--config=${config}`]);
    await sandbox.apply(readManifests(manifests).flatMap((each) => onLoopback(each, name, port, sandbox)));
    return daemon;
  }

  return {
    name: "Trainer with JobSet, tuned",
    crds: crdsIn(manifests, /\.(trainer\.kubeflow\.org|jobset\.x-k8s\.io)$/),
    async start({ sandbox }) {
      // The API server's own certificate is good for 127.0.0.1.
      for (const part of ["crt", "key"]) {
        const content = readFileSync(sandbox.workspace.path("pki", `apiserver.${part}`), "utf8");
        sandbox.workspace.write(`k8s-webhook-server/serving-certs/tls.${part}`, content);
      }
      return [await start(sandbox, "jobset"), await start(sandbox, "trainer")];
    },
  };
}

/** The webhooks of a configuration that guard one operator's own kinds, pointed at its port. */
function onLoopback(configuration: Manifest, operator: string, port: number, { plane }: Sandbox) {
  const all = (configuration.webhooks ?? []) as { clientConfig: { service: { path: string } } }[];
  const caBundle = readFileSync(plane.certificate, "base64");
  const webhooks = all
    .filter(({ clientConfig }) => clientConfig.service.path.includes(operator))
    .map((webhook) => ({
      ...webhook,
      clientConfig: { caBundle, url: `https://127.0.0.1:${port}${webhook.clientConfig.service.path}` },
    }));
  return webhooks.length > 0 ? [{ ...configuration, metadata: { name: operator }, webhooks }] : [];
}
