import { aiJob, replicas } from "../support/elastic.ts";
import * as ray from "../support/ray-manifests.ts";
import { runtime, trainer, trainJob } from "../support/training.ts";

/** A head, and workers of one card each unless told otherwise. */
const clusterOf = (name: string, workers: number, gpus: number, image = "ray:1") =>
  ray.rayCluster(name).head({ container: { image } }).workers("w", workers, { gpus });

export const rayCluster = (name: string, workers: number, gpus = 1) => clusterOf(name, workers, gpus).manifest();

export const rayJob = (name: string, mode: "HTTPMode" | "K8sJobMode", gpus = 1) =>
  ray
    .rayJob(name)
    .mode(mode)
    .cluster(clusterOf(name, 2, gpus))
    .with({ shutdownAfterJobFinishes: true })
    .manifest();

export const rayService = (name: string, image: string, gpus = 1) =>
  ray
    .rayService(name)
    .cluster(clusterOf(name, 1, gpus, image))
    .with({ rayClusterDeletionDelaySeconds: 0 })
    .manifest();

const restartsOnce = runtime().groups(trainer().failFast()).restarts(1);

export function training(name: string, gpus = 2) {
  const job = trainJob(name).using(restartsOnce).nodes(2);
  return [restartsOnce.build(), (gpus ? job.gpus(gpus) : job).build()];
}

export function elastic(name: string, gpus = 2, pod = {}) {
  const role = replicas(2).restarts("OnFailure", "All").pod(pod);
  return aiJob(name).role("worker", gpus ? role.gpus(gpus) : role);
}
