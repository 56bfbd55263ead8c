import { history } from "@remuda/core/events";
import { pause } from "@remuda/core/kube";
import { AITrainingJob, RayCluster } from "@remuda/core/resources";
import { waitFor } from "@remuda/sandbox";
import { backUpEtcd } from "../../support/etcd-backup.ts";
import { elastic, rayCluster } from "../manifests.ts";
import { ON_APART } from "../rig/cluster.ts";
import type { Fault } from "../schedule.ts";

/**
 * etcd goes back to when one gang ran and another waited, although the second has had the cards since. NATS and the
 * services are not restored, and must go on from the older state. It tells its own story.
 */
export const etcdRestored: Fault = async (run, dice) => {
  const { rig } = run;
  const [first, second] = [run.stage(AITrainingJob, "first", "apart"), run.stage(AITrainingJob, "second", "apart")];
  const [grown, lost] = [run.stage(RayCluster, "grown"), run.stage(RayCluster, "lost")];
  [first.most, second.most, grown.most, lost.most] = [2, 2, 4, 2];
  run.lateSeconds = Infinity;
  await first.apply(elastic("first", 1, ON_APART).build());
  await grown.apply(rayCluster("grown", 2));
  await Promise.all([first.runs(2), grown.runs(3)]);
  await second.apply(elastic("second", 1, ON_APART).build());
  await second.reaches("Queued");

  const from = Date.now();
  const restore = await backUpEtcd(rig.sandbox);
  await first.exit(first.live, 0);
  await grown.apply(rayCluster("grown", 3));
  await lost.apply(rayCluster("lost", 1));
  await Promise.all([second.runs(2), grown.runs(4), lost.runs(2)]);
  await pause(dice.between(0, 2000));

  const restoredAt = new Date();
  run.isViewTorn = true;
  await restore();
  run.rolesUnread = { from, until: Date.now() };
  await waitFor("the rig's own view", () => rig.refreshView().then(() => true));
  run.isViewTorn = false;

  await run.settle();
  await run.checkLedger();
  await Promise.all([first.runs(2), grown.runs(3), second.reaches("Queued")]);
  await lost.until("to be gone", () => !lost.object && lost.pods.length + second.pods.length === 0);
  await first.exit(first.live, 0);
  await second.runs(2);
  await second.until("to have a gap announced", async () => {
    for await (const { data } of history(rig.events, { type: "gap", since: restoredAt }))
      if (data.kind === "AITrainingJob") return true;
    return false;
  });
};
