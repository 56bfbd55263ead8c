import { messageOf } from "@remuda/core/resources";
import {
  type Card,
  cudaEnvironment,
  findCards,
  projectFile,
  readManifests,
  Sandbox,
  type SandboxOptions,
  SERVICES,
  simulateSuccess,
  whyNoRealNode,
} from "@remuda/sandbox";
import { paint } from "../output/text.ts";
import { GPU_SETTINGS } from "./demo/cluster.ts";
import type { Plane, Stage } from "./stage.ts";

export interface LocalCluster extends Plane {
  sandbox: Sandbox;
  simulated: boolean;
  /** How many of this machine's cards its nodes have. */
  realCards: number;
}

export interface LocalOptions {
  simulated: boolean;
  demo: boolean;
  standInGpus: boolean;
  nodes: number;
}

/** The examples' queue has a limit of 8. With several nodes none has that many, so their gangs span nodes. */
const STAND_INS = { alone: 8, each: 4 };

/** No standby waits here. On a slow machine a short lease is lost again and again, and each time the service starts over. */
const LONG_LEASE = { LEASE_SECONDS: "600" };

export async function startLocalCluster(stage: Stage, options: LocalOptions): Promise<LocalCluster> {
  const { signal, say, defer } = stage;
  const { demo, nodes: count } = options;
  const whySimulated = options.simulated ? "--simulated was given" : await whyNoRealNode();
  const cards = whySimulated || options.standInGpus ? [] : await usableCards(stage);
  const gpus = count === 1 ? STAND_INS.alone : STAND_INS.each;

  let nodes: SandboxOptions["nodes"];
  if (demo) nodes = [];
  else if (whySimulated) nodes = simulatedNames(count).map((name) => ({ name, gpus }));
  else if (cards.length === 0) nodes = { real: true, count, gpus };
  else nodes = { real: true, count, cards, pytorch: await cudaEnvironment({ signal, progress: say }) };
  const sandbox = await Sandbox.start({ nodes, signal, progress: say });
  defer(() => sandbox.stop());

  const [subject, their] = count === 1 ? ["The node is", "Its"] : [`The ${count} nodes are`, "Their"];
  if (demo) {
    say(paint("yellow", "The nodes, the cards, the teams and their logs are simulated. No workload code runs."));
  } else if (whySimulated) {
    simulateSuccess(sandbox.simulated);
    say(paint("yellow", `${subject} simulated, because ${whySimulated}.`));
    say(paint("yellow", "No workload code runs: pods and Ray jobs are only reported as running, then as succeeded."));
  } else if (cards.length === 0) {
    say(
      `${subject} real. ${their} ${count * gpus} GPUs are stand-ins: they are booked and counted, but no card is there.`,
    );
  } else {
    say(`${subject} real. ${their} GPUs are this machine's: ${cards.map(({ model }) => model).join(", ")}.`);
  }

  await sandbox.apply(readManifests(projectFile("deploy/runtimes")));
  const webhook = await sandbox.prepareWebhook();
  const services = await Promise.all(
    SERVICES.map((name) =>
      sandbox.startService(name, {
        settings: { ...LONG_LEASE, ...(name === "gpu" && { ...webhook, ...(demo && GPU_SETTINGS) }) },
      }),
    ),
  );
  const { workspace, nats, plane } = sandbox;
  const simulated = Boolean(whySimulated);
  return { sandbox, simulated, realCards: cards.length, workspace, nats, kubeconfig: plane.kubeconfig, services };
}

function simulatedNames(count: number): string[] {
  return count === 1 ? ["simulated"] : Array.from({ length: count }, (_, i) => `simulated-${i + 1}`);
}

async function usableCards({ say }: Stage): Promise<Card[]> {
  try {
    const cards = await findCards();
    if (cards.length > 0)
      say("Using this machine's GPUs, with a PyTorch for CUDA of 4 GB. --stand-in-gpus uses neither");
    return cards;
  } catch (error) {
    say(paint("yellow", `This machine's GPUs cannot be used: ${messageOf(error)}`));
    return [];
  }
}
