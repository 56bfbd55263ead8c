import { pause } from "@remuda/core/kube";
import {
  AITrainingJob,
  type Kind,
  type Manifest,
  RayCluster,
  RayJob,
  RayService,
  TrainJob,
} from "@remuda/core/resources";
import { elastic, rayCluster, rayJob, rayService, training } from "../manifests.ts";
import type { Valve } from "../rig/valve.ts";
import type { Fault } from "../schedule.ts";
import { MIRRORED } from "./api-server.ts";
import { WRITERS } from "./processes.ts";

export async function lagging<T>(valves: Valve[], ms: number, during: () => Promise<T>) {
  for (const valve of valves) valve.lag(ms);
  return during().finally(() => valves.forEach((valve) => valve.lag(0)));
}

/** One service hears everything late. */
export const mirrorLags: Fault = ({ rig }, dice) =>
  lagging([rig.links[dice.pick(WRITERS)].valve], dice.between(1000, 3000), () => pause(dice.between(3000, 6000)));

/** Every service hears of some kinds late, and of the others on time. */
export const kindsLag: Fault = ({ rig }, dice) => {
  const valves = [1, 2, 3].map(() => rig.api.valve(dice.pick(MIRRORED)));
  return lagging(valves, dice.between(1000, 3000), () => pause(dice.between(3000, 6000)));
};

/** A workload of each kind that needs no GPU, with the number of its pods. */
export const BYSTANDERS: { kind: Kind; pods: number; manifests: (name: string) => Manifest[] }[] = [
  { kind: RayCluster, pods: 2, manifests: (name) => [rayCluster(name, 1, 0)] },
  { kind: RayJob, pods: 3, manifests: (name) => [rayJob(name, "HTTPMode", 0)] },
  { kind: RayService, pods: 2, manifests: (name) => [rayService(name, "ray:1", 0)] },
  { kind: TrainJob, pods: 2, manifests: (name) => training(name, 0) },
  { kind: AITrainingJob, pods: 2, manifests: (name) => [elastic(name, 0).build()] },
];

/** A workload is deleted and made again under its name, while the services hear of its kind late. */
export const recreated: Fault = async (run, dice) => {
  const { kind, pods, manifests } = dice.pick(BYSTANDERS);
  const stage = run.stage(kind, "namesake");
  stage.most = pods;
  await stage.apply(...manifests("namesake"));
  await stage.runs(pods);
  const old = new Set(stage.pods.map(({ metadata }) => metadata.uid));
  // A controller that has not heard yet may replace pods that Kubernetes has collected.
  stage.indulgent = true;
  await lagging([run.rig.api.valve(kind.plural)], dice.between(1000, 3000), async () => {
    await stage.delete();
    await stage.until("to go", () => !stage.object);
    await stage.apply(...manifests("namesake"));
    await stage.until("to lose its old pods", () => stage.pods.every(({ metadata }) => !old.has(metadata.uid)));
    await stage.runs(pods);
  });
  stage.indulgent = false;
};
