// The library that issues the certificate needs this loaded first.
import "reflect-metadata";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createNamespace, freePort, installCrds, parseManifests, readManifests, type Sandbox } from "@remuda/sandbox";
import { parse } from "yaml";
import { issue } from "../../services/gpu/src/controllers/webhook/certificate.ts";
import { type Whole, wholeKind } from "./training-run.ts";

const { KUEUE_BINARY = "", KUEUE_SOURCE = "" } = process.env;
export const noKueue =
  !(KUEUE_BINARY && KUEUE_SOURCE) && "set KUEUE_BINARY and KUEUE_SOURCE to Kueue's manager and source";

export const KUEUE_API = "kueue.x-k8s.io/v1beta2";
export const Workload = wholeKind(KUEUE_API, "Workload", "workloads");

export interface KueueOptions {
  binary?: string;
  source?: string;
  /** Over the configuration that it ships with. */
  configuration?: object;
  /** Whether to register a webhook of this name. */
  usesWebhook?: (name: string) => boolean;
}

export const kueueCrds = (source: string) => readManifests(join(source, "config/components/crd/bases"));

/** Runs a real Kueue on loopback, with the integrations and the webhooks that it ships with unless told otherwise. */
export async function startKueue(sandbox: Sandbox, options: KueueOptions = {}) {
  const { binary = KUEUE_BINARY, source = KUEUE_SOURCE, usesWebhook = () => true } = options;
  const component = (path: string) => join(source, "config/components", path);
  const { workspace, kube } = sandbox;
  await createNamespace(kube, "kueue-system");
  await installCrds(kube, kueueCrds(source));

  const [{ cert, key }, port] = [await issue("127.0.0.1", new Date()), await freePort()];
  workspace.write("kueue/tls.crt", cert);
  workspace.write("kueue/tls.key", key);
  const config = workspace.write("kueue/config.json", {
    ...parse(readFileSync(component("manager/controller_manager_config.yaml"), "utf8")),
    health: { healthProbeBindAddress: "0" },
    metrics: { bindAddress: "0" },
    webhook: { host: "127.0.0.1", port, certDir: workspace.path("kueue") },
    leaderElection: { leaderElect: false },
    internalCertManagement: { enable: false },
    featureGates: { VisibilityOnDemand: false },
    ...options.configuration,
  });
  // Kueue insists on a certificate at this path, so it gets an /etc of its own.
  const ownEtc =
    'mount -t tmpfs none /etc && mkdir -p /etc/kueue/metrics && ln -s "$0" /etc/kueue/metrics/certs && exec "$@"';
  const daemon = workspace.spawn("kueue", {
    command: ["unshare", "--mount", "sh", "-c", ownEtc, workspace.path("kueue"), binary, `--config=${config}`],
    env: { KUBECONFIG: sandbox.plane.kubeconfig, USER: "kueue", HOME: workspace.folder },
  });
  await daemon.until("to serve its webhooks", () => daemon.log().includes("Serving webhook server"));

  const configurations = parseManifests(readFileSync(component("webhook/manifests.yaml"), "utf8")) as Whole[];
  const onLoopback = (webhook: Whole) => ({
    ...webhook,
    clientConfig: { url: `https://127.0.0.1:${port}${webhook.clientConfig.service.path}`, caBundle: btoa(cert) },
  });
  const wanted = ({ webhooks }: Whole) => webhooks.filter(({ name }: Whole) => usesWebhook(name)).map(onLoopback);
  await sandbox.apply(configurations.map((each) => ({ ...each, webhooks: wanted(each) })));
  return daemon;
}
