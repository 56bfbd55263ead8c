import type { AITrainingJob, Pod } from "@remuda/core/resources";
import { timestamp } from "@remuda/core/resources";
import { readSettings } from "@remuda/core/service";
import type { NodeHealth } from "@remuda/core/workload";
import type { AIJobBuilder } from "../../../../test/support/elastic.ts";
import { settings } from "../settings.ts";
import { decideOnPods } from "./decisions.ts";
import { replicaLabels, replicaName } from "./names.ts";
import { byRole } from "./record.ts";
import { replicaAt } from "./replicas.ts";
import { slotsOf } from "./slots.ts";
import { readSpec } from "./spec.ts";

export const NOW = new Date("2030-01-01T12:00:00Z");
export const ago = (seconds: number) => timestamp(new Date(NOW.getTime() - seconds * 1000));

export function stored(builder: AIJobBuilder, status?: AITrainingJob["status"]): AITrainingJob {
  const manifest = builder.build("team");
  const metadata = { ...manifest.metadata, uid: "job-uid", resourceVersion: "1", creationTimestamp: ago(9999) };
  return { ...manifest, metadata, status };
}

/** What has become of a pod, which otherwise runs on a healthy node. */
export interface Fate {
  status?: Pod["status"];
  node?: NodeHealth;
  deleted?: boolean;
}

/** By the name of the container, or for `aitj-main` alone. */
export function exited(codes: number | Record<string, number>, secondsAgo = 1): Fate {
  const all = Object.entries(typeof codes === "number" ? { "aitj-main": codes } : codes);
  const containerStatuses = all.map(([name, exitCode]) => {
    return { name, ready: false, restartCount: 0, state: { terminated: { exitCode, finishedAt: ago(secondsAgo) } } };
  });
  return { status: { phase: all.some(([, code]) => code) ? "Failed" : "Succeeded", containerStatuses } };
}

export const silentFor = (seconds: number): Fate => ({ node: { is: "unreachable", since: new Date(ago(seconds)) } });

/** A job whose pods all exist, and have met these fates, by `<role>-<index>`. */
export function play(
  builder: AIJobBuilder,
  fates: Record<string, Fate>,
  status: AITrainingJob["status"] = {},
  environment: Record<string, string> = {},
) {
  const spec = readSpec(stored(builder));
  const roles = byRole(spec.roles, ({ replicas }) => ({ replicas, attempt: 0 }));
  const job = stored(builder, { roles, ...status });
  const pods = spec.roles.flatMap((role) =>
    Array.from({ length: role.replicas }, (_, index): Pod => {
      const replica = `${role.id}-${index}`;
      const { status = { phase: "Running" }, deleted } = fates[replica] ?? {};
      const metadata = { ...job.metadata, name: replicaName(job, role, index), uid: replica, annotations: {} };
      return {
        apiVersion: "v1",
        kind: "Pod",
        metadata: {
          ...metadata,
          labels: replicaLabels(job, role, index),
          ...(deleted && { deletionTimestamp: ago(0) }),
        },
        spec: { nodeName: replica, containers: [] },
        status,
      };
    }),
  );
  const healthOf = (node: string): NodeHealth => fates[node]?.node ?? { is: "ready" };
  const context = { job, spec, healthOf, settings: readSettings(settings, environment), now: NOW };
  const replicas = slotsOf(job, spec.roles, pods).slots.map((slot) => replicaAt(slot, context));
  const { decision } = decideOnPods(job, spec, replicas, NOW) ?? {};
  const { outdated } = slotsOf({ ...job, status: { ...job.status, ...decision } }, spec.roles, pods);
  return {
    job,
    spec,
    replicas,
    decision,
    /** The final phase that it heads for, `restart`, or `nothing`. */
    outcome: decision?.ending?.phase ?? (decision ? "restart" : "nothing"),
    replaced: outdated.map(({ metadata }) => metadata.uid).sort(),
  };
}
