import { ignore, isForbidden, type Kube } from "@remuda/core/kube";
import { ClusterTrainingRuntime, type Manifest, TrainingRuntime, TrainJob } from "@remuda/core/resources";
import { z } from "zod";
import { demandOf } from "./demand.ts";
import { type Forecast, forecast } from "./forecast.ts";
import { queueViewOf } from "./queues.ts";

const withRuntime = z.object({ runtimeRef: z.object({ name: z.string(), kind: z.string().optional() }) });

/** Whether a workload that has not been submitted would start. `beside` holds the objects to be submitted with it. */
export async function forecastOf(kube: Kube, workload: Manifest, beside: readonly Manifest[]): Promise<Forecast> {
  const { namespace = "" } = workload.metadata;
  const view = await queueViewOf(kube, namespace);
  if (workload.kind !== TrainJob.kind) return forecast(demandOf(workload), view);

  const { name, kind: named } = withRuntime.parse(workload.spec).runtimeRef;
  const kind = named === TrainingRuntime.kind ? TrainingRuntime : ClusterTrainingRuntime;
  const own = beside.find((each) => each.kind === kind.kind && each.metadata.name === name);
  const stored = async (): Promise<TrainingRuntime | "absent"> =>
    (await kube.client(kind).get({ namespace, name })) ?? "absent";
  const runtime = own ?? (await stored().catch(ignore(isForbidden)));
  if (runtime === "absent")
    return { starts: "never", gpus: 0, message: `it would wait for ${kind.kind} ${name}, which does not exist` };
  return forecast(demandOf(workload, runtime?.spec), view);
}
