import { ApiError, type Kube } from "@remuda/core/kube";
import { invalidFrom, messageOf, parseJson, type Ref, TrainJob } from "@remuda/core/resources";
import { z } from "zod";
import { audienceOf } from "./endpoint.ts";

const PATH =
  /^\/apis\/trainer\.kubeflow\.org\/v1alpha1\/namespaces\/([-a-z0-9]{1,63})\/trainjobs\/([-a-z0-9]{1,63})\/status$/;
const TOKEN_REVIEWS = "/apis/authentication.k8s.io/v1/tokenreviews";

const tokenReview = z.object({
  status: z.object({
    authenticated: z.boolean().optional(),
    audiences: z.array(z.string()).optional(),
    user: z.object({ username: z.string().optional() }).optional(),
  }),
});

// A report replaces the last one, so what it leaves out is removed. The CRD checks the ranges and lengths.
const report = z.object({
  trainerStatus: z.object({
    progressPercentage: z.int().nullable().default(null),
    estimatedRemainingSeconds: z.int().nullable().default(null),
    metrics: z
      .array(z.object({ name: z.string(), value: z.string() }))
      .nullable()
      .default(null),
    lastUpdatedTime: z.string(),
  }),
});

export interface Reply {
  code: number;
  message: string;
}

/** The TrainJob that a request's path names. */
export function jobOfPath(path: string | undefined): Ref | undefined {
  const [, namespace, name] = PATH.exec(path ?? "") ?? [];
  return name ? { namespace, name } : undefined;
}

/** Whether a token was made for this job's progress, for a service account of its namespace. */
export async function mayReport(kube: Kube, job: Ref, token: string): Promise<boolean> {
  const audience = audienceOf(job);
  const body = { apiVersion: "authentication.k8s.io/v1", kind: "TokenReview", spec: { token, audiences: [audience] } };
  const { status } = tokenReview.parse(await kube.transport.json({ method: "POST", path: TOKEN_REVIEWS, body }));
  const isOfNamespace = status.user?.username?.startsWith(`system:serviceaccount:${job.namespace}:`);
  return Boolean(status.authenticated && status.audiences?.includes(audience) && isOfNamespace);
}

/** Puts a report in the job's `status.trainerStatus`. It touches no other field, so any replica may do it. */
export async function storeReport(kube: Kube, job: Ref, body: string): Promise<Reply> {
  const json = parseJson(z.looseObject({}), body);
  if (!json) return { code: 422, message: "the body must be a JSON object" };
  const { data: status, error } = report.safeParse(json);
  if (error) return { code: 422, message: invalidFrom(error).message };
  try {
    await kube.client(TrainJob).patch(job, { status }, { subresource: "status" });
    return { code: 200, message: "stored" };
  } catch (error) {
    if (error instanceof ApiError && [404, 422].includes(error.code))
      return { code: error.code, message: messageOf(error) };
    throw error;
  }
}
