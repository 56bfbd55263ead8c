// Stories for the promises of docs/gpus.md. Each has namespaces and nodes of its own, which rig/cluster.ts lists.

import { inParallel } from "@remuda/core/kube";
import {
  AITrainingJob,
  GpuClaim,
  GpuDevice,
  lifecycleOf,
  type Manifest,
  Node,
  Pod,
  RayCluster,
  RayJob,
  Service,
} from "@remuda/core/resources";
import { isPodReady } from "@remuda/core/workload";
import { claimFor, edited, elastic, greedy, shrinkable, single, withGpuSubmitter } from "./manifests.ts";
import { on } from "./rig/cluster.ts";
import type { Story } from "./rig/run.ts";

const isBound = (pod: Pod) => pod.spec.nodeName !== undefined;

export const QUEUE_STORIES = {
  /** Needs a toleration that admission adds, and CPU that a LimitRange asks for, and is spread over two zones. */
  async admitted(run) {
    const stage = run.stage(AITrainingJob, "admitted", "strict");
    const labelSelector = { matchLabels: { TrainingJobName: "admitted" } };
    const spread = { topologyKey: "zone", maxSkew: 1, whenUnsatisfiable: "DoNotSchedule", labelSelector };
    stage.most = 2;
    await stage.apply(elastic("admitted", 1, { ...on("strict"), topologySpreadConstraints: [spread] }).build());
    await stage.runs(2);
    return { nodes: stage.live.map(({ spec }) => spec.nodeName ?? "").sort() };
  },

  /** Starts with no GPUs, names a Kueue that is not there, is edited to want more than its limit, and loses a GPUDevice. */
  async edited(run) {
    const stage = run.stage(RayCluster, "edited", "capped");
    stage.most = 1;
    await stage.apply(edited("edited", 0, on("capped")));
    await stage.runs(1);
    stage.most = 3;
    await stage.apply(edited("edited", 2, on("capped")));
    const devices = run.rig.sandbox.kube.client(GpuDevice);
    await stage.until("to have its pods", () => stage.live.length === 3);
    await stage.until("to lose a device", () => devices.delete({ name: "gpu-capped-0" }).then(() => true));
    await stage.until("to say why it waits", () => lifecycleOf(stage.object)?.reason === "QuotaInUse");
    await stage.until("to run one worker", () => stage.live.filter(isPodReady).length === 2);
    return { bound: stage.live.filter(isBound).length };
  },

  /** Takes its guarantee back from a borrower whose pod has been stripped of its owner and asks for a day to stop. */
  async reclaimed(run) {
    const [victim, owed] = [run.stage(RayCluster, "stripped", "borrower"), run.stage(AITrainingJob, "owed", "lender")];
    [victim.most, owed.most, victim.indulgent] = [3, 2, true];
    await victim.apply(edited("stripped", 2, { ...on("lent"), terminationGracePeriodSeconds: 86_400 }));
    await victim.runs(3);
    const clusters = run.rig.sandbox.kube.client(RayCluster);
    await victim.until("to orphan its pods", () =>
      clusters.delete(victim.ref, { propagation: "Orphan" }).then(() => true),
    );
    await victim.until("to go", () => !victim.object);

    await owed.apply(elastic("owed", 1, on("lent")).build());
    await owed.runs(2);
    await victim.until("to have no pods", () => victim.live.length === 0);
    const service = { namespace: "borrower", name: "stripped-head-svc" };
    await victim.until("to lose its orphaned Service", () =>
      run.rig.sandbox.kube
        .client(Service)
        .delete(service)
        .then(() => true),
    );
  },

  /** Stays within its guarantee on a node that another queue waits for. The third to pass finds the node held. */
  async held(run) {
    const [first, blocked] = [run.stage(RayCluster, "first", "passing"), run.stage(RayCluster, "blocked", "blocked")];
    const later = ["second", "third", "fourth"].map((name) => run.stage(RayCluster, name, "passing"));
    for (const stage of [first, blocked, ...later]) stage.most = 1;
    await first.apply(single("first", 1, on("tight")));
    await first.runs(1);
    await blocked.apply(single("blocked", 3, on("tight")));
    await blocked.until("to wait for room", () => lifecycleOf(blocked.object)?.reason === "NoRoom");
    for (const stage of later) {
      await stage.apply(single(stage.ref.name, 2, on("tight")));
      await stage.runs(1);
      await stage.delete();
    }
    await first.delete();
    await blocked.runs(1);
  },

  /** Two autoscaling clusters that each want every card. One is suspended and resumed, and they end with two each. */
  async rivals(run) {
    const [left, right] = [run.stage(RayCluster, "left", "left"), run.stage(RayCluster, "right", "right")];
    [left.most, right.most] = [5, 5];
    await right.apply(greedy("right", on("even")));
    await right.runs(5);
    right.dismiss();
    await right.apply(greedy("right", on("even"), true));
    await right.reaches("Suspended");
    await left.apply(greedy("left", on("even")));
    await left.runs(5);
    const claims = run.rig.seen.gpu.gpuClaim.cache;
    await left.until("to be elastic", () => claims.list({ namespace: "left" })[0]?.spec.groups[1]?.minCount);
    await right.until("to have no pods", () => right.pods.length === 0);
    left.dismiss(2);
    await right.apply(greedy("right", on("even")));
    for (const stage of [right, left])
      await stage.until(
        "to run two workers",
        () => stage.live.length === 5 && stage.live.filter(isPodReady).length === 3,
      );
  },

  /** Gives one worker to a queue that is owed a card, keeps the others, and gets that one back. */
  async shrunk(run) {
    const [large, small] = [run.stage(RayCluster, "large", "wide"), run.stage(RayCluster, "small", "narrow")];
    [large.most, small.most] = [4, 2];
    await large.apply(shrinkable("large", 3, on("split")));
    await large.runs(4);
    const claims = run.rig.seen.gpu.gpuClaim.cache;
    await large.until("to be elastic", () => claims.list({ namespace: "wide" })[0]?.spec.groups[1]?.minCount);
    large.dismiss(1);
    await small.apply(shrinkable("small", 1, on("split")));
    await small.runs(2);
    await large.runs(3);
    await small.delete();
    await large.runs(4);
  },
  /** Takes its guarantee back while 70 older claims of different shapes wait, for which no eviction would help. */
  async hopeless(run) {
    const [anchor, owed] = [run.stage(RayCluster, "anchor", "patient"), run.stage(RayCluster, "late", "patient")];
    const filler = run.stage(RayCluster, "filler", "filler");
    for (const stage of [anchor, owed, filler]) stage.most = 1;
    await anchor.apply(single("anchor", 1, on("closed")));
    await filler.apply(single("filler", 1, on("crowded")));
    await Promise.all([anchor.runs(1), filler.runs(1)]);

    const claims = run.rig.sandbox.kube.client(GpuClaim);
    const hopeless = Array.from({ length: 70 }, (_, i) => claimFor("hopeless", `hopeless-${i}`, i + 1, on("closed")));
    await inParallel(hopeless, 8, (claim) => owed.until("to have rivals", () => claims.apply(claim)));
    filler.dismiss();
    await owed.apply(single("late", 1, on("crowded")));
    await owed.runs(1);
    await filler.reaches("Queued");
    const remove = ({ metadata }: Manifest) => claims.delete(metadata).then(() => true);
    await inParallel(hopeless, 8, (claim) => owed.until("to lose its rivals", () => remove(claim)));
  },

  /** Takes a card from a second borrower, because the first one's pod never stops. */
  async stuck(run) {
    const [steady, stuck] = [run.stage(RayCluster, "steady", "sticky"), run.stage(RayCluster, "stuck", "sticky")];
    const owed = run.stage(RayCluster, "hurried", "hurried");
    for (const stage of [steady, stuck, owed]) stage.most = 1;
    await steady.apply(single("steady", 1, { ...on("jammed"), priorityClassName: "urgent" }));
    await stuck.apply(single("stuck", 1, on("jammed")));
    await Promise.all([steady.runs(1), stuck.runs(1)]);

    const { simulated } = run.rig.sandbox;
    const { uid } = stuck.live[0]!.metadata;
    simulated.lingers = ({ metadata }) => metadata.uid === uid;
    steady.dismiss();
    stuck.dismiss();
    owed.patienceMs *= 2;
    await owed.apply(single("hurried", 1, on("jammed")));
    await owed.runs(1);
    const claims = run.rig.seen.gpu.gpuClaim.cache;
    await steady.until("to wait again", () => lifecycleOf(claims.ownedBy(steady.object!)[0])?.phase === "Queued");
    simulated.lingers = () => false;
    simulated.review();
    await steady.runs(1);
  },

  /** A RayJob's submitter has the queue's last card, so a cluster that comes later waits until the job has ended. */
  async submitter(run) {
    const [job, next] = [run.stage(RayJob, "driver", "driven"), run.stage(RayCluster, "next", "driven")];
    const { ray, seen } = run.rig;
    const { jobs } = ray.in("driven");
    const earlier = jobs.length;
    [job.most, next.most] = [3, 1];
    await job.apply(withGpuSubmitter("driver", on("driven")));
    await job.runs(3);
    await next.apply(single("next", 1, on("driven")));
    await next.until("to wait for quota", () => lifecycleOf(next.object)?.reason === "QuotaInUse");

    const ofType = (type?: string) => job.live.filter(({ metadata }) => metadata.labels?.["ray.io/node-type"] === type);
    ray.submit(ofType("head")[0]!, {
      entrypoint: "train",
      submission_id: seen.ray.rayJob.cache.get(job.ref)!.status!.jobId!,
    });
    job.dismiss();
    jobs[earlier]!.info.status = "SUCCEEDED";
    await job.exit(ofType(), 0);
    await job.reaches("Succeeded");
    await job.until("to lose its cluster", () => job.live.length === 0);
    await next.runs(1);
  },

  /** Runs on while its node's device plugin restarts. A cluster that comes meanwhile starts once the plugin is back. */
  async replugged(run) {
    const [before, during] = [run.stage(RayCluster, "before", "plugged"), run.stage(RayCluster, "during", "plugged")];
    const offer = (cards: string) => {
      const patch = { status: { allocatable: { "nvidia.com/gpu": cards } } };
      const nodes = run.rig.sandbox.kube.client(Node);
      return before.until("to patch its node", () =>
        nodes.patch({ name: "plugged" }, patch, { subresource: "status" }),
      );
    };
    const cardsAre = (state: string) => () =>
      [0, 1].every((i) => run.rig.seen.gpu.gpuDevice.cache.get({ name: `plugged-gpu-${i}` })?.status?.state === state);
    before.most = during.most = 1;
    await before.apply(single("before", 1, on("plugged")));
    await before.runs(1);
    await offer("0");
    await before.until("to have cards of unknown health", cardsAre("Unknown"));
    await during.apply(single("during", 1, on("plugged")));
    await during.reaches("Queued");
    await offer("2");
    await during.runs(1);
    await before.until("to have healthy cards", cardsAre("Healthy"));
  },
} satisfies Record<string, Story>;
