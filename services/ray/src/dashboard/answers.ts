import { clip } from "@remuda/core/resources";
import { z } from "zod";
import { listOf, mapOf } from "./bounded-json.ts";

/** As much of Ray's text as a status holds. It is copied, because a slice would keep the whole answer in memory. */
export function excerpt(message: string): string {
  return Buffer.from(clip(message)).toString();
}

/** Epoch milliseconds, up to the last year that Kubernetes can store. */
const time = z.number().min(0).max(253e12).nullish();
const text = z.string().transform(excerpt).nullish();
/** The API server would store half of a surrogate pair as another character, and the status would never match. */
const storable = z.string().transform((each) => each.toWellFormed());

export const jobInfo = z.object({
  status: z.enum(["PENDING", "RUNNING", "SUCCEEDED", "STOPPED", "FAILED"]),
  message: text,
  start_time: time,
  end_time: time,
});
export type JobInfo = z.infer<typeof jobInfo>;

export const jobsInBrief = listOf(z.object({ status: z.string(), end_time: time })).transform((jobs) => ({
  busy: jobs.some(({ status }) => status === "PENDING" || status === "RUNNING"),
  lastJobEnded: jobs.reduce((latest, { end_time: end }) => Math.max(latest, end ?? 0), 0) || undefined,
}));

export const actorClasses = z
  .object({ data: z.object({ result: z.object({ result: listOf(z.object({ class_name: z.string() })) }) }) })
  .transform(({ data }) => data.result.result.map((actor) => actor.class_name));

export const version = z.object({ session_name: z.string().max(200).pipe(storable).optional() });

const health = { status: z.string().max(100).pipe(storable), message: text };
export const serveDetails = z.object({
  applications: mapOf(storable, z.object({ ...health, deployments: mapOf(storable, z.object(health)).nullish() })),
});
export type ServeDetails = z.infer<typeof serveDetails>;

/** The body of `POST /api/jobs/`, whose fields are also the arguments of the Python client's `submit_job`. */
export interface Submission {
  entrypoint: string;
  submission_id: string;
  runtime_env?: Record<string, unknown> | undefined;
  metadata?: Record<string, string> | undefined;
  entrypoint_num_cpus?: number | undefined;
  entrypoint_num_gpus?: number | undefined;
  entrypoint_resources?: Record<string, number> | undefined;
}

/**
 * The first line of Ray's text. What follows is a log or traceback, which may hold the entrypoint or the environment,
 * and so must stay out of `status.lifecycle` and the events that are made from it.
 */
export function headline(message: string): string {
  const [first = ""] = message.trim().split(/\n|, last available logs/, 1);
  return first.replace(/:\s*$/, "");
}
