import { projectFile, readManifests, Sandbox, SERVICES, simulateSuccess, whyNoRealNode } from "@remuda/sandbox";
import { paint } from "../output/text.ts";
import { GPU_SETTINGS } from "./demo/cluster.ts";
import type { Plane, Stage } from "./stage.ts";

export interface LocalCluster extends Plane {
  sandbox: Sandbox;
  simulated: boolean;
}

/** The examples' queue has a limit of 8. With several nodes none has that many, so their gangs span nodes. */
const GPUS = { alone: 8, each: 4 };

export async function startLocalCluster(
  { signal, say, defer }: Stage,
  simulated: boolean,
  count: number,
  demo: boolean,
): Promise<LocalCluster> {
  const whySimulated = simulated ? "--simulated was given" : await whyNoRealNode();
  const gpus = count === 1 ? GPUS.alone : GPUS.each;
  const standIns = Array.from({ length: count }, (_, i) => ({
    name: count === 1 ? "simulated" : `simulated-${i + 1}`,
    gpus,
  }));
  const nodes = whySimulated ? standIns : { real: true as const, count, gpus };
  const [subject, their] = count === 1 ? ["The node is", "Its"] : [`The ${count} nodes are`, "Their"];
  const sandbox = await Sandbox.start({ nodes: demo ? [] : nodes, signal, progress: say });
  defer(() => sandbox.stop());
  if (demo) {
    say(paint("yellow", "The nodes, the cards, the teams and their logs are simulated. No workload code runs."));
  } else if (whySimulated) {
    simulateSuccess(sandbox.simulated);
    say(paint("yellow", `${subject} simulated, because ${whySimulated}.`));
    say(paint("yellow", "No workload code runs: pods and Ray jobs are only reported as running, then as succeeded."));
  } else {
    say(
      `${subject} real. ${their} ${count * gpus} GPUs are stand-ins: they are booked and counted, but no card is there.`,
    );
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
