import { AITrainingJob, RayCluster, RayJob, RayService, TrainJob } from "@remuda/core/resources";
import { FEATURE_STORIES } from "./feature-stories.ts";
import { elastic, rayCluster, rayJob, rayService, training } from "./manifests.ts";
import { QUEUE_STORIES } from "./queue-stories.ts";
import { ON_APART } from "./rig/cluster.ts";
import type { Story } from "./rig/run.ts";

const jobStory =
  (name: string, mode: "HTTPMode" | "K8sJobMode"): Story =>
  async (run) => {
    const stage = run.stage(RayJob, name);
    const { ray, seen } = run.rig;
    const { jobs } = ray.in(stage.ref.namespace);
    const earlier = jobs.length;
    const started = () => jobs.slice(earlier).filter(({ cluster }) => cluster.startsWith(`${name}-`));
    const submitters = () => stage.live.filter(({ metadata }) => !metadata.labels?.["ray.io/node-type"]);
    stage.most = mode === "HTTPMode" ? 3 : 4;
    await stage.apply(rayJob(name, mode));
    await stage.runs(stage.most);
    if (mode === "K8sJobMode") {
      const head = stage.live.find((pod) => pod.metadata.labels?.["ray.io/node-type"] === "head")!;
      ray.submit(head, { entrypoint: "train", submission_id: seen.ray.rayJob.cache.get(stage.ref)!.status!.jobId! });
    }
    await stage.until("to be submitted", () => started().length > 0);
    stage.dismiss();
    started()[0]!.info.status = "SUCCEEDED";
    await stage.exit(submitters(), 0);
    await stage.reaches("Succeeded");
    await stage.until("to lose its cluster", () => stage.live.length === 0);
    return { timesRun: started().length };
  };

export const STORIES = {
  /** Grows, loses a worker, and shrinks. */
  async cluster(run) {
    const stage = run.stage(RayCluster, "cluster");
    for (const workers of [2, 3]) {
      stage.most = 1 + workers;
      await stage.apply(rayCluster("cluster", workers));
      await stage.runs(stage.most);
    }
    await stage.exit(stage.live.slice(-1), 1);
    await stage.runs(4);
    stage.dismiss(2);
    await stage.apply(rayCluster("cluster", 1));
    await stage.runs(2);
  },

  posted: jobStory("posted", "HTTPMode"),
  submitted: jobStory("submitted", "K8sJobMode"),

  /** Is upgraded through a second cluster. */
  async serve(run) {
    const stage = run.stage(RayService, "serve");
    const active = () => run.rig.seen.ray.rayService.cache.get(stage.ref)?.status?.activeServiceStatus?.rayClusterName;
    stage.most = 2;
    await stage.apply(rayService("serve", "ray:1"));
    await stage.runs(2);
    const first = await stage.until("to have an active cluster", active);
    stage.dismiss();
    await stage.apply(rayService("serve", "ray:2"));
    await stage.until("to switch clusters", () => active() && active() !== first);
    await stage.runs(2);
  },

  /** Loses a rank, is restarted by its failure policy, and succeeds. */
  async train(run) {
    const stage = run.stage(TrainJob, "train");
    stage.most = 2;
    await stage.apply(...training("train"));
    await stage.runs(2);
    stage.dismiss();
    await stage.exit(stage.live.slice(1), 1);
    await stage.reaches("Running", 2);
    await stage.runs(2);
    await stage.exit(stage.live, 0);
    await stage.reaches("Succeeded");
  },

  /** Restarts, succeeds, and is removed by the collector. */
  async elastic(run) {
    const stage = run.stage(AITrainingJob, "elastic");
    stage.most = 2;
    await stage.apply(elastic("elastic").annotated({ "remuda.dev/ttl-after-finished": "0" }).build());
    await stage.runs(2);
    stage.dismiss();
    await stage.exit(stage.live.slice(1), 137);
    await stage.reaches("Running", 2);
    await stage.runs(2);
    await stage.exit(stage.live, 0);
    await stage.until("to be collected", () => !stage.object && stage.pods.length === 0);
  },

  /** Gives way to a job of higher priority, and runs again after it. */
  async preempted(run) {
    const [victim, urgent] = [run.stage(AITrainingJob, "victim", "apart"), run.stage(AITrainingJob, "urgent", "apart")];
    victim.most = urgent.most = 2;
    await victim.apply(elastic("victim", 1, ON_APART).build());
    await victim.runs(2);
    victim.dismiss();
    await urgent.apply(elastic("urgent", 1, { ...ON_APART, priorityClassName: "urgent" }).build());
    for (const stage of [urgent, victim]) {
      await stage.reaches("Running", stage === victim ? 2 : 1);
      await stage.runs(2);
      await stage.exit(stage.live, 0);
      await stage.reaches("Succeeded");
    }
  },
  ...QUEUE_STORIES,
  ...FEATURE_STORIES,
} satisfies Record<string, Story>;

export type StoryName = keyof typeof STORIES;
export const EVERY_STORY = Object.keys(STORIES) as StoryName[];
