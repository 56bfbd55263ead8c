import { pause } from "@remuda/core/kube";
import type { JobInfo, Submission } from "../dashboard/answers.ts";
import { type Dashboard, Rejected } from "../dashboard/dashboard.ts";

/** In `status.raySession`, for a Ray that does not name its sessions. */
export const NO_SESSION = "unnamed";

/** The result of polling Ray about a job. */
export type Report =
  | { is: "known"; info: JobInfo }
  /** Ray does not have the job, and never had it. */
  | { is: "unknown" }
  /** Ray had the job, or may have had it, and does not now. */
  | { is: "lost" }
  /** Before anything was submitted, Ray had a job of this id. */
  | { is: "taken" }
  | { is: "rejected"; message: string }
  | { is: "unreachable"; message: string }
  /** The session, which is to be recorded before anything is submitted. Absent if Ray could not be asked. */
  | { is: "session"; name?: string | undefined };

export function isFinal(jobStatus: string | undefined): boolean {
  return jobStatus === "SUCCEEDED" || jobStatus === "FAILED" || jobStatus === "STOPPED";
}

const SESSION_RETRY_MS = 3000;

/** A head that has only just turned ready may not be reachable yet, so this tries for a moment. */
export async function askSession(dashboard: Dashboard, signal: AbortSignal): Promise<Report> {
  for (const until = performance.now() + SESSION_RETRY_MS; !signal.aborted; await pause(250, signal)) {
    try {
      return { is: "session", name: (await dashboard.session()) ?? NO_SESSION };
    } catch {
      if (performance.now() > until) break;
    }
  }
  return { is: "session" };
}

/** For an id that the user chose. Nothing is submitted until Ray has said that it is free. */
export async function askBeforeSubmitting(dashboard: Dashboard, id: string): Promise<Report> {
  const name = (await dashboard.session()) ?? NO_SESSION;
  return (await dashboard.job(id)) ? { is: "taken" } : { is: "session", name };
}

export interface Tracked {
  id: string;
  session: string | undefined;
  /** Whether Ray has shown the job before. */
  seen: boolean;
  /** In HTTPMode, what to send if Ray has never had it. */
  submission?: Submission | undefined;
}

/** One stray 404 must not end a job that has run for days. */
const MISSES_TO_LOSE = 3;

/** Follows one job. It submits only to the recorded session, in which Ray takes an id once, and never a job it has seen. */
export function track(dashboard: Dashboard, { id, session, seen, submission }: Tracked): () => Promise<Report> {
  let hadIt = seen;
  let misses = 0;
  let last: Report = { is: "unreachable", message: `Ray answers that it has no job ${id}` };

  const look = async (): Promise<Report> => {
    const info = await dashboard.job(id);
    if (info) {
      [hadIt, misses] = [true, 0];
      return { is: "known", info };
    }
    if (hadIt) return ++misses < MISSES_TO_LOSE ? last : { is: "lost" };

    const current = (await dashboard.session()) ?? NO_SESSION;
    if (session === undefined) return { is: "session", name: current };
    if (current !== session) return { is: "lost" };
    if (!submission) return { is: "unknown" };
    if (last.is === "rejected") return last;
    try {
      await dashboard.submit(submission);
    } catch (error) {
      if (error instanceof Rejected) return { is: "rejected", message: error.message };
      throw error;
    }
    hadIt = true;
    return look();
  };
  return async () => {
    last = await look();
    return last;
  };
}

/** Stops a job that its RayJob has given up on, and reports how it ends. */
export async function stopJob(dashboard: Dashboard, id: string): Promise<Report> {
  const info = await dashboard.job(id);
  if (info && !isFinal(info.status)) await dashboard.stop(id);
  return info ? { is: "known", info } : { is: "lost" };
}
