import { InvalidSpec, readPodTemplate } from "@remuda/core/resources";
import { asksFor, gated, NVIDIA, namesOtherScheduler, shapeOf } from "@remuda/core/workload";
import { z } from "zod";
import { BARE_POD_GROUP } from "../../ledger/pods.ts";

export const admissionReview = z.object({ request: z.object({ uid: z.string(), object: z.unknown() }) });

/** The answer to the creation of one pod: a patch that gates it, or a denial that names the field. */
export function review({ uid, object }: z.infer<typeof admissionReview>["request"]): object {
  const response = { uid, ...decide(object, uid) };
  return { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", response };
}

/** A pod has no UID yet, so its gang is named after the request. */
function decide(object: unknown, gang: string): object {
  try {
    const pod = readPodTemplate(object, "");
    if (!asksFor(pod, NVIDIA) || namesOtherScheduler(pod)) return { allowed: true };
    const { metadata, spec } = gated(pod, gang, BARE_POD_GROUP, shapeOf(pod, ""));
    const fields = {
      "/metadata/labels": metadata?.labels,
      "/metadata/annotations": metadata?.annotations,
      "/spec/schedulingGates": spec.schedulingGates,
      "/spec/containers": spec.containers,
      "/spec/initContainers": spec.initContainers,
    };
    const patch = Object.entries(fields).flatMap(([path, value]) => (value ? [{ op: "add", path, value }] : []));
    return { allowed: true, patchType: "JSONPatch", patch: Buffer.from(JSON.stringify(patch)).toString("base64") };
  } catch (error) {
    if (!(error instanceof InvalidSpec)) throw error;
    return { allowed: false, status: { code: 422, message: error.message } };
  }
}
