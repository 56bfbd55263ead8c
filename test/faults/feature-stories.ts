// Stories for what the queue does beside admitting Remuda's own workloads. Each has namespaces and nodes of its own.

import {
  AITrainingJob,
  AttemptRecord,
  Job,
  JobSet,
  lifecycleOf,
  Node,
  QUARANTINED,
  RayCluster,
} from "@remuda/core/resources";
import { isPodReady, MAX_RUN_SECONDS } from "@remuda/core/workload";
import { evidenceAgainst } from "../support/evidence.ts";
import { group, jobSet } from "../support/training.ts";
import { elastic, plainJob, single } from "./manifests.ts";
import { logLineOf, on } from "./rig/cluster.ts";
import type { Story } from "./rig/run.ts";
import type { Stage } from "./rig/stage.ts";

const hasReady = (stage: Stage, count: number) =>
  stage.until(`to have ${count} ready pods`, () => stage.live.filter(isPodReady).length === count);

/** Two Jobs that the webhook gates take turns on two cards. */
const takingTurns =
  (namespace: string, asks: "plugin" | "DRA"): Story =>
  async (run) => {
    const [first, second] = [run.stage(Job, "early", namespace), run.stage(Job, "later", namespace)];
    first.most = second.most = 2;
    await first.apply(plainJob("early", on(namespace), asks));
    await hasReady(first, 2);
    await second.apply(plainJob("later", on(namespace), asks));
    const claims = () => run.rig.seen.gpu.gpuClaim.cache.list({ namespace });
    await second.until("to wait", () => claims().some((claim) => lifecycleOf(claim)?.reason === "QuotaInUse"));
    for (const stage of [first, second]) {
      await hasReady(stage, 2);
      await stage.exit(stage.live, 0);
    }
    await second.until("to give its cards back", () => claims().length === 0);
  };

export const FEATURE_STORIES = {
  plain: takingTurns("plain", "plugin"),
  dra: takingTurns("dra", "DRA"),

  /** Loses a pod, is restarted whole, and succeeds. The failed pod's log is kept, once. */
  async jobset(run) {
    const stage = run.stage(JobSet, "set", "sets");
    stage.most = 2;
    await stage.apply(
      jobSet("set", group("w").pods(2).gpus(1).failFast().pod(on("sets")))
        .restarts(1)
        .build(),
    );
    await stage.runs(2);
    stage.dismiss();
    const failed = stage.live[1]!;
    await stage.exit([failed], 1);
    await stage.reaches("Running", 2);
    await stage.runs(2);
    await stage.exit(stage.live, 0);
    await stage.reaches("Succeeded");

    const records = run.rig.sandbox.kube.client(AttemptRecord);
    const { items } = await stage.until("to have its records read", () => records.list({ namespace: "sets" }));
    const own = items.filter(({ metadata }) => metadata.ownerReferences?.[0]?.uid === stage.object?.metadata.uid);
    const hasLog = JSON.stringify(own.map(({ spec }) => spec.logs)).includes(logLineOf(failed.metadata.uid));
    return { records: own.length, hasLog };
  },

  /** A queue that has borrowed lets another go first, although its own workload is the older. */
  async fair(run) {
    const [spent, again] = [run.stage(RayCluster, "spent", "thirsty"), run.stage(RayCluster, "again", "thirsty")];
    const [holder, fresh] = [run.stage(RayCluster, "holder", "steady"), run.stage(RayCluster, "fresh", "frugal")];
    const start = (stage: Stage) => stage.apply(single(stage.ref.name, 1, on("fair")));
    const waits = (stage: Stage) => stage.until("to wait", () => lifecycleOf(stage.object)?.reason === "NoRoom");
    const borrowed = () => run.rig.seen.gpu.gpuQueue.cache.get({ name: "thirsty" })?.status?.history?.borrowed;
    for (const stage of [spent, again, holder, fresh]) stage.most = 1;
    await start(spent);
    await spent.runs(1);
    const since = performance.now();
    await spent.until("to have borrowed for a while", () => borrowed()?.gpus === 1 && performance.now() > since + 2000);
    await spent.delete();
    await spent.until("to be paid for", () => borrowed()?.gpus === 0);

    await start(holder);
    await holder.runs(1);
    for (const stage of [again, fresh]) await start(stage).then(() => waits(stage));
    await holder.delete();
    await fresh.runs(1);
    await fresh.delete();
    await again.runs(1);
  },

  /** Is given a time limit while it runs, and fails at it. */
  async timed(run) {
    const stage = run.stage(AITrainingJob, "timed", "timed");
    const job = elastic("timed", 1, on("timed"));
    stage.most = 2;
    await stage.apply(job.build());
    await stage.runs(2);
    stage.dismiss();
    await stage.apply(job.annotated({ [MAX_RUN_SECONDS]: "1" }).build());
    await stage.reaches("Failed");
    await stage.until("to stop", () => stage.live.length === 0);
  },

  /** Runs on while its node is set aside, and a later one starts once the node is released. The evidence is a stand-in. */
  async quarantined(run) {
    const [before, during] = [run.stage(RayCluster, "stays", "flaky"), run.stage(RayCluster, "waits", "flaky")];
    const { kube } = run.rig.sandbox;
    const [nodes, records] = [kube.client(Node), kube.client(AttemptRecord)];
    const node = () => before.until("to have its node read", () => nodes.get({ name: "flaky" }));
    const isSetAside = async () => (await node()).spec?.taints?.some(({ key }) => key === QUARANTINED);
    before.most = during.most = 1;
    await before.apply(single("stays", 1, on("flaky")));
    await before.runs(1);

    // A service that restarts forgets the evidence, so more comes until it acts.
    let blamedAt = -Infinity;
    await before.until("to have its node set aside", async () => {
      if (await isSetAside()) return true;
      if (performance.now() < blamedAt + 10_000) return false;
      for (const user of "ababab") await records.create(evidenceAgainst("flaky", user, "flaky"));
      blamedAt = performance.now();
      return false;
    });
    const card = () => run.rig.seen.gpu.gpuDevice.cache.get({ name: "flaky-gpu-1" });
    await before.until("to have its node's cards closed", () => card()?.status?.state === "Unhealthy");
    await during.apply(single("waits", 1, on("flaky")));
    await during.until("to wait", () => lifecycleOf(during.object)?.reason === "NeverFits");

    await during.until("to have its node released", async () => {
      if (during.live.some(isPodReady)) return true;
      if (await isSetAside())
        await nodes.patch({ name: "flaky" }, { spec: { taints: [{ key: "flaky", effect: "NoSchedule" }] } });
      return false;
    });
    await during.runs(1);
    await during.until("to lose the mark", async () => !(await node()).metadata.annotations?.[QUARANTINED]);
  },
} satisfies Record<string, Story>;
