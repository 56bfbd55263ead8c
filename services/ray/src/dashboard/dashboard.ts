import { type RayActivity } from "@remuda/core/events";
import { parseJson } from "@remuda/core/resources";
import type { z } from "zod";
import {
  actorClasses,
  excerpt,
  type JobInfo,
  jobInfo,
  jobsInBrief,
  type ServeDetails,
  type Submission,
  serveDetails,
  version,
} from "./answers.ts";
import { hasTooManyValues, MOST_VALUES } from "./bounded-json.ts";
import type { Answer, Call } from "./route.ts";

/** Ray answered a request with 400. Sending it again cannot help. */
export class Rejected extends Error {
  override readonly name = "Rejected";
}

/** Ray Data leaves these behind when its job ends. */
const RAYS_OWN_ACTORS = new Set([
  "_StatsActor",
  "AutoscalingRequester",
  "_AutoscalingCoordinatorActor",
  "ActorLocationTracker",
]);

const READ_MS = 5000;
/** The first Serve config starts Serve itself, and a submission waits for an agent. */
const WRITE_MS = 30_000;
/** Of the fields that are read from one answer, in characters of JSON. */
const MOST_KEPT = 400_000;

/** Ray's HTTP API, for one cluster. Whatever is not a well-formed answer is thrown. */
export class Dashboard {
  constructor(private readonly send: (call: Call) => Promise<Answer>) {}

  /** Ray's session name, which changes when a head restarts without its state. Old versions have none. */
  async session(): Promise<string | undefined> {
    const answer = await this.get("/api/version");
    return answer.code === 404 ? undefined : parsed(version, answer).session_name;
  }

  async job(id: string): Promise<JobInfo | undefined> {
    const answer = await this.get(`/api/jobs/${encodeURIComponent(id)}`);
    return answer.code === 404 ? undefined : parsed(jobInfo, answer);
  }

  /** Ray takes each id once, so this may be repeated within a session. */
  async submit(submission: Submission): Promise<void> {
    const answer = await this.send({ method: "POST", path: "/api/jobs/", body: submission, timeoutMs: WRITE_MS });
    // Only its text tells Ray's error for a duplicate id from others, so the job is looked up instead.
    const hasIt = answer.code >= 300 && (await this.job(submission.submission_id).catch(() => undefined));
    if (!hasIt) accepted(answer);
  }

  async stop(id: string): Promise<void> {
    const path = `/api/jobs/${encodeURIComponent(id)}/stop`;
    const answer = await this.send({ method: "POST", path, timeoutMs: READ_MS });
    if (answer.code !== 404) accepted(answer);
  }

  /** Ray lists the drivers that were not submitted as jobs among its jobs. */
  async activity(): Promise<RayActivity> {
    const jobs = parsed(jobsInBrief, await this.get("/api/jobs/"));
    if (jobs.busy) return jobs;
    const alive = "filter_keys=state&filter_predicates=%21%3D&filter_values=DEAD&limit=20";
    const actors = parsed(actorClasses, await this.get(`/api/v0/actors?${alive}`));
    return { ...jobs, busy: actors.some((name) => !RAYS_OWN_ACTORS.has(name)) };
  }

  async applications(): Promise<ServeDetails["applications"]> {
    return parsed(serveDetails, await this.get("/api/serve/applications/?api_type=declarative")).applications;
  }

  async deploy(config: object): Promise<void> {
    accepted(await this.send({ method: "PUT", path: "/api/serve/applications/", body: config, timeoutMs: WRITE_MS }));
  }

  private get(path: string): Promise<Answer> {
    return this.send({ method: "GET", path, timeoutMs: READ_MS });
  }
}

function accepted({ code, text }: Answer): void {
  if (code >= 200 && code < 300) return;
  const detail = endOf(text);
  throw code === 400 ? new Rejected(detail) : new Error(`HTTP ${code}: ${detail}`);
}

/** The end of a Python traceback says what is wrong. */
function endOf(text: string): string {
  return excerpt(text.trim().slice(-600));
}

function parsed<T>(schema: z.ZodType<T>, answer: Answer): T {
  if (answer.code !== 200) throw new Error(`HTTP ${answer.code}: ${endOf(answer.text)}`);
  if (hasTooManyValues(answer.text)) throw new Error(`the answer has more than ${MOST_VALUES} JSON values`);
  const body = parseJson(schema, answer.text);
  if (body === undefined) throw new Error("the answer is not what Ray's API describes");
  if (JSON.stringify(body).length > MOST_KEPT) throw new Error("the answer lists more than a status can hold");
  return body;
}
