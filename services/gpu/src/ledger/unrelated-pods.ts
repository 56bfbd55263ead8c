import type { Pod } from "@remuda/core/resources";
import { isRelatedPod } from "@remuda/core/workload";
import { LRUCache } from "lru-cache";
import { podGroupOf } from "../plain/family.ts";

/** The replicas of one Deployment have equal labels, owners and containers, so one copy serves them all. */
const copies = new LRUCache<string, object>({ max: 4096 });

function shared<T extends object | undefined>(value: T): T {
  if (value === undefined) return value;
  const key = JSON.stringify(value);
  // What is stored under this key has the same JSON.
  const copy = (copies.get(key) as T | undefined) ?? value;
  copies.set(key, copy);
  return copy;
}

/**
 * Of a pod that is no workload's and has no card, keeps what it takes of its node, what decides who may run beside it,
 * and what is needed to scrape it if it is an exporter.
 */
export function trimIfUnrelated(pod: Pod): Pod {
  if (isRelatedPod(pod) || podGroupOf(pod.metadata)) return pod;
  const { name, namespace, uid, resourceVersion, creationTimestamp, labels, ownerReferences } = pod.metadata;
  const { deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata;
  const { spec, status } = pod;
  return {
    apiVersion: pod.apiVersion,
    kind: pod.kind,
    metadata: {
      name,
      namespace,
      uid,
      resourceVersion,
      creationTimestamp,
      deletionTimestamp,
      deletionGracePeriodSeconds,
      labels: shared(labels),
      ownerReferences: shared(ownerReferences),
    },
    spec: {
      nodeName: spec.nodeName,
      priority: spec.priority,
      terminationGracePeriodSeconds: spec.terminationGracePeriodSeconds,
      hostNetwork: spec.hostNetwork,
      containers: shared(spec.containers),
      initContainers: shared(spec.initContainers),
      overhead: spec.overhead,
      resources: spec.resources,
      affinity: shared(spec.affinity),
      volumes: shared(spec.volumes),
    },
    status: { phase: status?.phase, podIP: status?.podIP },
  };
}
