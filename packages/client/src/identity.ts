import type { Kube } from "@remuda/core/kube";
import { z } from "zod";

const review = z.object({ status: z.object({ userInfo: z.object({ username: z.string() }) }) });

/** The name by which the API server knows the user. Every authenticated user may ask. */
export async function whoAmI({ transport }: Kube): Promise<string> {
  const body = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" };
  const path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
  return review.parse(await transport.json({ method: "POST", path, body })).status.userInfo.username;
}
