import { builtinKinds } from "./builtin/index.ts";
import { elasticKinds } from "./elastic/index.ts";
import { gpuKinds } from "./gpu/index.ts";
import { GpuLedger } from "./gpu/ledger.ts";
import type { Kind } from "./kind.ts";
import { rayKinds } from "./ray/index.ts";
import { AttemptRecordMetadata, recordKinds } from "./records/index.ts";
import { trainingKinds } from "./training/index.ts";

/** Every kind that the watcher mirrors, grouped by API. */
export const catalog = {
  ...builtinKinds,
  ray: rayKinds,
  training: trainingKinds,
  elastic: elasticKinds,
  gpu: gpuKinds,
  records: { attemptRecord: AttemptRecordMetadata },
};

export const mirroredKinds: readonly Kind[] = Object.values<Record<string, Kind>>(catalog).flatMap((group) =>
  Object.values(group),
);

/** The kinds whose CRDs Remuda installs. */
export const customKinds: readonly Kind[] = [...mirroredKinds.filter((kind) => kind.crd), GpuLedger, ...recordKinds];

const WORKLOADS = new Set(["RayCluster", "RayJob", "RayService", "TrainJob", "JobSet", "AITrainingJob"]);

/** The kinds that run pods, book GPUs and carry `status.lifecycle`. */
export const workloadKinds: readonly Kind[] = customKinds.filter(({ kind }) => WORKLOADS.has(kind));
