import { aiJob, replicas } from "../support/elastic.ts";
import * as ray from "../support/ray-manifests.ts";
import { runtime, trainer, trainJob } from "../support/training.ts";

/** A head, and workers of one card each unless told otherwise. */
const clusterOf = (name: string, workers: number, gpus: number, image = "ray:1") =>
  ray.rayCluster(name).head({ container: { image } }).workers("w", workers, { gpus });

export const rayCluster = (name: string, workers: number, gpus = 1) => clusterOf(name, workers, gpus).manifest();

/** Up to `workers` of one card each, and at least one once it runs. `pod` goes into every template. */
export const shrinkable = (name: string, workers: number, pod: Record<string, unknown>) =>
  ray.rayCluster(name).head({ pod }).workers("w", workers, { gpus: 1, minReplicas: 1, pod }).manifest();

/** Four workers of one card each under the autoscaler, which could do with one. */
export function greedy(name: string, pod: Record<string, unknown>, suspend = false) {
  const cluster = ray.rayCluster(name).head({ pod }).workers("w", 4, { gpus: 1, minReplicas: 1, pod });
  return cluster.autoscaled().with({ suspend }).manifest();
}

/** A head alone, with some cards. */
export const single = (name: string, gpus: number, pod: Record<string, unknown>) =>
  ray.rayCluster(name).head({ gpus, pod }).manifest();

/** A head with no GPUs, and later some workers that have one each. */
export function edited(name: string, workers: number, pod: Record<string, unknown>) {
  const head = ray.rayCluster(name).labelled({ "kueue.x-k8s.io/queue-name": "absent" }).head({ pod });
  return (workers > 0 ? head.workers("w", workers, { gpus: 1, pod }) : head).manifest();
}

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

/** A worker and a submitter, with a card each. */
export function withGpuSubmitter(name: string, pod: Record<string, unknown>) {
  const submitterPodTemplate = ray.rayGroup({ gpus: 1, pod: { ...pod, restartPolicy: "Never" } }).template;
  const cluster = ray.rayCluster(name).head({ pod }).workers("w", 1, { gpus: 1, pod });
  return ray.rayJob(name).cluster(cluster).with({ submitterPodTemplate, shutdownAfterJobFinishes: true }).manifest();
}

/** A claim with no workload, for one pod of one card and some thousandths of a CPU. */
export function claimFor(namespace: string, name: string, cpu: number, pod: Record<string, unknown>) {
  const gpus = [{ container: "main", stage: "app", count: 1, memoryPercent: 100, cores: 100 }];
  const groups = [{ name: "w", count: 1, shape: { ...pod, gpus, requests: { cpu } } }];
  return { metadata: { namespace, name }, spec: { gang: name, groups } };
}

/** Two pods of one card each, which they ask the device plugin or DRA for. */
export function plainJob(name: string, pod: Record<string, unknown>, asks: "plugin" | "DRA") {
  const resources = asks === "DRA" ? { claims: [{ name: "gpu" }] } : { limits: { "nvidia.com/gpu": 1 } };
  const resourceClaims = asks === "DRA" ? [{ name: "gpu", resourceClaimTemplateName: "gpu" }] : undefined;
  const spec = {
    ...pod,
    resourceClaims,
    restartPolicy: "Never",
    containers: [{ name: "main", image: "train", resources }],
  };
  return {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name },
    spec: { parallelism: 2, completions: 2, backoffLimit: 0, template: { spec } },
  };
}
