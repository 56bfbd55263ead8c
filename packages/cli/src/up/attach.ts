import { delimiter, resolve } from "node:path";
import { isHeld } from "@remuda/client";
import { keyOf, Lease, Namespace, toCrd } from "@remuda/core/resources";
import { installCrds, Nats, SERVICES, ServiceProcess, SYSTEM_NAMESPACE, Workspace } from "@remuda/sandbox";
import { APPLY_CRDS, compareCrds, kindNames } from "../doctor/crds.ts";
import { checkOperators } from "../doctor/rivals.ts";
import type { Session } from "../session.ts";
import type { Plane, Stage } from "./stage.ts";

/** Runs NATS and the services here, against the user's own cluster. There it adds only absent CRDs and a namespace. */
export async function attach({ signal, say, defer }: Stage, session: Session): Promise<Plane> {
  const { kube } = session;
  say(`Using the cluster at ${kube.transport.credentials.server.origin}`);
  const { absent, different } = await compareCrds(kube);
  if (different.length > 0) {
    throw new Error(`the CRDs of ${kindNames(different)} are not this release's; to replace them, run ${APPLY_CRDS}`);
  }
  const operators = await checkOperators(session);
  if (operators.result === "failed") throw new Error(operators.detail);
  const ours = new Set(SERVICES.map((service) => `remuda-${service}`));
  const held = (await session.list(Lease)).find((lease) => ours.has(lease.metadata.name) && isHeld(lease));
  if (held) throw new Error(`Remuda already runs against this cluster: lease ${keyOf(held.metadata)} is held`);
  if (absent.length > 0) say(`Installing the CRDs of ${kindNames(absent)}`);
  await installCrds(kube, absent.map(toCrd));
  await kube.client(Namespace).apply({ metadata: { name: SYSTEM_NAMESPACE } });

  const workspace = await Workspace.open(signal, say);
  defer(() => workspace.close());
  // Of several kubeconfig files, the first that names a current context decides.
  const { context } = session.options;
  const choice = context
    ? [workspace.write("context", { apiVersion: "v1", kind: "Config", "current-context": context })]
    : [];
  const kubeconfig = [...choice, ...session.kubeconfig.split(delimiter).map((file) => resolve(file))].join(delimiter);

  const nats = await Nats.start(workspace);
  // A kubeconfig may run a program for its token, which needs the user's environment.
  const inherited = Object.entries(process.env).filter(([name]) => !/^(NATS_|HTTP_(HOST|PORT)$)/.test(name));
  const settings = { RAY_DASHBOARD_ROUTE: "apiserver", ...Object.fromEntries(inherited), KUBECONFIG: kubeconfig };
  const services = await Promise.all(
    SERVICES.map((name) =>
      ServiceProcess.start(workspace, name, { settings: { ...settings, ...nats.settingsFor(name) } }),
    ),
  );
  return { workspace, kubeconfig, nats, services };
}
