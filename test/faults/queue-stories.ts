// Stories for the promises of docs/gpus.md. Each has namespaces and nodes of its own, which rig.ts lists.

import { AITrainingJob, GpuDevice, lifecycleOf, Pod, RayCluster, Service } from "@remuda/core/resources";
import { isPodReady } from "@remuda/core/workload";
import { edited, elastic, greedy, shrinkable, single } from "./manifests.ts";
import { on } from "./rig/rig.ts";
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
} satisfies Record<string, Story>;
