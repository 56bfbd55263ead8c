import { setMaxListeners } from "node:events";
import { rmSync } from "node:fs";
import { pause, untilAborted } from "@remuda/core/kube";
import { AITrainingJob, Pod, RayCluster, RayJob } from "@remuda/core/resources";
import type { ServiceName } from "@remuda/sandbox";
import { WORKERS } from "../../packages/core/src/controller/work-queue.ts";
import * as ray from "../support/ray-manifests.ts";
import { lagging } from "./faults/lag.ts";
import { restartedWhenSettled } from "./faults/processes.ts";
import { elastic, rayCluster, rayJob } from "./manifests.ts";
import type { Run } from "./rig/run.ts";
import type { Fault } from "./schedule.ts";

/** A staleness rule of docs/architecture.md, the fault that it guards against, and the edits that switch it off. */
export interface Rule {
  rule: string;
  fault: Fault;
  service: ServiceName;
  off: { file: string; text: string; becomes: string }[];
  /** What goes wrong without it. */
  violation: RegExp;
}

const core = (file: string) => `packages/core/src/${file}.ts`;

async function runningCluster(run: Run, name: string) {
  const stage = run.stage(RayCluster, name);
  stage.most = 3;
  stage.patienceMs = 15_000;
  await stage.apply(rayCluster(name, 2, 0));
  await stage.runs(3);
  return stage;
}

export const RULES: Rule[] = [
  {
    rule: "1: a controller sees its own writes",
    service: "ray",
    off: [{ file: core("controller/controller"), text: "transport, this.replica)", becomes: "transport)" }],
    violation: /overshot/,
    async fault(run) {
      const stage = run.stage(RayCluster, "late");
      const hasWorkers = (group: string) => () =>
        stage.live.filter(({ metadata }) => metadata.labels?.["ray.io/group"] === group).length === 2;
      stage.most = 3;
      // The workers of a renamed group must go before their successors come, although the mirror never showed them.
      await lagging([run.rig.api.valve("pods")], Infinity, async () => {
        await stage.apply(ray.rayCluster("late").workers("old", 2).manifest());
        await stage.until("to have its first workers", hasWorkers("old"));
        stage.dismiss(2);
        await stage.apply(ray.rayCluster("late").workers("new", 2).manifest());
        await stage.until("to have its new workers", hasWorkers("new"));
      });
      await stage.runs(3);
    },
  },
  {
    rule: "2: a delete carries the UID",
    service: "gc",
    off: [{ file: core("kube/client"), text: "gracePeriodSeconds, preconditions }", becomes: "gracePeriodSeconds }" }],
    violation: /healthy pod .* was deleted/,
    async fault(run) {
      const stage = run.stage(AITrainingJob, "reborn");
      const [sent, reborn] = [new AbortController(), new AbortController()];
      run.hook({
        async before({ service, method }) {
          if (service !== "gc" || method !== "DELETE") return;
          sent.abort();
          await untilAborted(reborn.signal);
        },
      });
      stage.most = 2;
      await stage.apply(elastic("reborn", 0).annotated({ "remuda.dev/ttl-after-finished": "0" }).build());
      await stage.runs(2);
      await stage.exit(stage.live, 0);
      await stage.until("to expire", () => sent.signal.aborted);
      await stage.delete();
      await stage.until("to go", () => !stage.object);
      await stage.apply(elastic("reborn", 0).build());
      await stage.runs(2);
      reborn.abort();
    },
  },
  {
    rule: "2: a child's name is chosen before the request",
    service: "ray",
    off: [{ file: core("resources/names"), text: "JSON.stringify(parts)", becomes: "String(Math.random())" }],
    violation: /overshot|healthy pod .* was deleted/,
    async fault(run) {
      let left = 3;
      run.hook({
        after: ({ method, resource }) => (method === "POST" && resource === "pods" && left-- > 0 ? "lose" : undefined),
      });
      await lagging([run.rig.api.valve("pods")], 1500, () => runningCluster(run, "unheard"));
    },
  },
  {
    rule: "3: an absence is confirmed by a live read",
    service: "gc",
    off: [
      {
        file: "services/gc/src/views.ts",
        text: "const client = clientOf(kind);",
        becomes:
          "const client = clientOf(kind); if (kind.mirror !== 'none') return factory.for(kind).cache.get(ref)?.metadata.uid;",
      },
    ],
    violation: /healthy pod .* was deleted/,
    async fault(run) {
      const stage = run.stage(RayJob, "unowned");
      stage.most = 3;
      // The ray service knows of the cluster from its own write. The collector sees only the pods, for three sweeps.
      await lagging([run.rig.api.valve("rayclusters")], Infinity, async () => {
        await stage.apply(rayJob("unowned", "HTTPMode", 0));
        await stage.until("to have pods", () => stage.live.length === 3);
        await pause(3000, run.signal);
      });
    },
  },
  {
    rule: "4: a cache is checked against a list before it is used",
    service: "ray",
    off: [
      { file: core("controller/controller-set"), text: "if (!member.verified) await", becomes: "if (false) await" },
    ],
    violation: /to have 3 ready pods/,
    async fault(run) {
      const stage = await runningCluster(run, "ghost");
      const server = run.rig.sandbox.nats.servers[0]!;
      run.storeLost = true;
      await server.daemon.kill();
      stage.dismiss(1);
      await run.rig.sandbox.kube.client(Pod).delete(stage.live.at(-1)!.metadata);
      await stage.until("to lose a pod", () => stage.pods.length === 2);
      rmSync(server.store, { recursive: true });
      server.daemon.start();
      await stage.runs(3);
    },
  },
  {
    rule: "5: a settled cluster causes no writes",
    service: "ray",
    off: [{ file: core("controller/status-handler"), text: " && !sameJson(before, after)", becomes: "" }],
    violation: /on a settled cluster, ray sent|ray still sends/,
    async fault(run, dice, storiesEnded) {
      await runningCluster(run, "still");
      await restartedWhenSettled(run, dice, storiesEnded);
    },
  },
  {
    rule: "6: a slow object delays no other",
    service: "ray",
    off: [{ file: core("controller/work-queue"), text: "SLOW_MS = 250", becomes: "SLOW_MS = 1e9" }],
    violation: /quick to have 3 ready pods/,
    async fault(run) {
      const over = new AbortController();
      setMaxListeners(0, over.signal);
      let hung = 0;
      run.hook({
        async before({ service, isWrite, body }) {
          if (service === "ray" && isWrite && body.includes("slow-") && ++hung) await untilAborted(over.signal);
        },
      });
      const slow = Array.from({ length: 4 * WORKERS }, (_, i) => run.stage(RayCluster, `slow-${i}`));
      for (const stage of slow) stage.most = 1;
      await Promise.all(slow.map((stage) => stage.apply(rayCluster(stage.ref.name, 0, 0))));
      await slow[0]!.until("to hang", () => hung >= WORKERS);
      await runningCluster(run, "quick").finally(() => over.abort());
    },
  },
];
