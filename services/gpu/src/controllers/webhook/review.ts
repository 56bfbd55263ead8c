import { InvalidSpec, type PodTemplate } from "@remuda/core/resources";
import { gated, shapeOf, withoutNodeName } from "@remuda/core/workload";
import { z } from "zod";

export const admissionReview = z.object({
  request: z.looseObject({ uid: z.string(), operation: z.string(), namespace: z.string(), object: z.unknown() }),
});
export type AdmissionRequest = z.infer<typeof admissionReview>["request"];

export type Verdict =
  | { allowed: true; patchType?: "JSONPatch"; patch?: string }
  | { allowed: false; status: { code: number; message: string } };

export function answer({ uid }: AdmissionRequest, verdict: Verdict): object {
  return { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", response: { uid, ...verdict } };
}

export function refusal(code: 403 | 422, message: string): Verdict {
  return { allowed: false, status: { code, message } };
}

/** The verdict of `decide`, or the refusal of a pod that it finds invalid, which names the field. */
export async function orRefusal(decide: () => Promise<Verdict> | Verdict): Promise<Verdict> {
  try {
    return await decide();
  } catch (error) {
    if (!(error instanceof InvalidSpec)) throw error;
    return refusal(422, error.message);
  }
}

/** Allows a pod with the patch that gates it. One that cannot be booked is an `InvalidSpec`. */
export function gating(pod: PodTemplate, gang: string, group: string): Verdict {
  const { metadata, spec } = gated(pod, gang, group, shapeOf(withoutNodeName(pod), ""));
  const fields = {
    "/metadata/labels": metadata?.labels,
    "/metadata/annotations": metadata?.annotations,
    "/spec": spec,
  };
  const patch = Object.entries(fields).map(([path, value]) => ({ op: "add", path, value }));
  return { allowed: true, patchType: "JSONPatch", patch: Buffer.from(JSON.stringify(patch)).toString("base64") };
}
