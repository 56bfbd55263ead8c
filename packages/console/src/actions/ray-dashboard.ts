import { findTarget, label, runningReplica } from "@remuda/client";
import { workloadRef } from "../views/view.ts";
import type { Action } from "./action.ts";

const USUAL_PORT = 8265;

export interface WayToDashboard {
  /** Only the local console has one. Its port is that of the console's own address. */
  hostname: string | undefined;
  command: string;
}

export const rayDashboard: Action<typeof workloadRef, WayToDashboard> = {
  params: workloadRef,
  async run({ kube, dashboards }, { namespace, kind, name }) {
    const { pod } = await runningReplica(kube, await findTarget(kube, namespace, label(kind, name)), "head");
    const ports = pod.spec.containers.flatMap((container) => container.ports ?? []);
    const port = ports.find((each) => "name" in each && each.name === "dashboard")?.containerPort ?? USUAL_PORT;
    return {
      hostname: dashboards?.hostnameFor(pod, port),
      command: `kubectl port-forward -n ${namespace} pod/${pod.metadata.name} ${USUAL_PORT}:${port}`,
    };
  },
};
