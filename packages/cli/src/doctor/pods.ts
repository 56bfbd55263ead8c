import { readAll } from "@remuda/core/kube";
import { isTrue, keyOf, Pod } from "@remuda/core/resources";
import type { Session } from "../session.ts";
import { type CheckResult, failed, ok } from "./finding.ts";
import { type Component, listComponents, OF_THE_CHART } from "./installation.ts";

const IMAGE_REMEDY = "check image.repository, image.pullSecrets, and that the image is built for the node's processor";

/** Says why any of the chart's pods is missing or not ready. */
export async function checkPods(session: Session): Promise<CheckResult> {
  const components = await listComponents(session);
  if (components.length === 0) return ok("the chart is not installed");
  const all = await session.list(Pod, { labelSelector: OF_THE_CHART });
  const pods = all.filter(
    ({ metadata, status }) => !metadata.deletionTimestamp && !["Succeeded", "Failed"].includes(status?.phase ?? ""),
  );
  const unready = pods.filter(({ status }) => !isTrue(status?.conditions, "Ready"));
  const problems = [
    ...components.flatMap(whyPodsAreMissing),
    ...(await Promise.all(unready.map(async (pod) => `${keyOf(pod.metadata)} ${await whyNotReady(session, pod)}`))),
  ];
  return problems.length > 0 ? failed(problems.join("; ")) : ok(`all ${pods.length} are ready`);
}

function whyPodsAreMissing({ metadata, spec, status = {} }: Component): string[] {
  const refusal = status.conditions?.find((each) => each.type === "ReplicaFailure" && each.status === "True");
  if (!refusal && (status.replicas ?? 0) >= spec.replicas) return [];
  return [`${keyOf(metadata)} lacks pods: ${refusal?.message ?? "see its events"}`];
}

async function whyNotReady({ kube }: Session, { metadata, spec, status = {} }: Pod): Promise<string> {
  if (!spec.nodeName)
    return `has no node: ${status.conditions?.find(({ type }) => type === "PodScheduled")?.message ?? "it is new"}`;
  const waiting = status.containerStatuses?.find(({ state }) => state?.waiting)?.state?.waiting;
  if (waiting?.reason?.includes("Image")) return `is in ${waiting.reason}: ${IMAGE_REMEDY}`;
  if (waiting) return `is in ${waiting.reason}: ${waiting.message ?? "see its events"}`;

  const path = `${kube.client(Pod).path(metadata)}/proxy/readyz`;
  const answer = await kube.transport
    .send({ method: "GET", path, timeoutMs: 5000 })
    .then(readAll)
    .catch(() => "");
  return answer.startsWith("waiting for") ? `is ${answer.trim()}` : "is not ready: see its log";
}
