import { projectFile, readManifests, Sandbox, SERVICES, simulateSuccess, whyNoRealNode } from "@remuda/sandbox";
import { paint } from "../output/text.ts";
import { GPU_SETTINGS } from "./demo/cluster.ts";
import type { Plane, Stage } from "./stage.ts";

export interface LocalCluster extends Plane {
  sandbox: Sandbox;
  simulated: boolean;
}

const GPUS = 8;

export async function startLocalCluster(
  { signal, say, defer }: Stage,
  simulated: boolean,
  demo = false,
): Promise<LocalCluster> {
  const whySimulated = simulated ? "--simulated was given" : await whyNoRealNode();
  const nodes = whySimulated ? [{ name: "simulated", gpus: GPUS }] : { real: true as const, gpus: GPUS };
  const sandbox = await Sandbox.start({ nodes: demo ? [] : nodes, signal, progress: say });
  defer(() => sandbox.stop());
  if (demo) {
    say(paint("yellow", "The nodes, the cards, the teams and their logs are simulated. No workload code runs."));
  } else if (whySimulated) {
    simulateSuccess(sandbox.simulated);
    say(paint("yellow", `The node is simulated, because ${whySimulated}.`));
    say(paint("yellow", "No workload code runs: pods and Ray jobs are only reported as running, then as succeeded."));
  } else {
    say(`The node is real. Its ${GPUS} GPUs are stand-ins: they are booked and counted, but no card is there.`);
  }

  await sandbox.apply(readManifests(projectFile("deploy/runtimes")));
  const webhook = await sandbox.prepareWebhook();
  const services = await Promise.all(
    SERVICES.map((name) =>
      sandbox.startService(name, {
        settings: name === "gpu" ? { ...webhook, ...(demo && GPU_SETTINGS) } : {},
      }),
    ),
  );
  const { workspace, nats, plane } = sandbox;
  return { sandbox, simulated: Boolean(whySimulated), workspace, nats, kubeconfig: plane.kubeconfig, services };
}
