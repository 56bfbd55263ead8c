import { ChildRefused } from "@remuda/core/apply";
import { problemOf } from "@remuda/core/controller";
import { ApiError, type Client, ignore, inParallel, isNotFound, isTransient } from "@remuda/core/kube";
import { Job } from "@remuda/core/resources";
import type { Booking } from "@remuda/core/workload";
import { mayStart, templateOf } from "./due-jobs.ts";
import { asGranted } from "./elastic.ts";
import { jobManifest } from "./manifests.ts";
import { type GroupProgress, hasPods, indexOf, isOver, isRunning, type Progress } from "./progress.ts";
import { type JobProblem, keepsProgress, type Plan, type Run } from "./run.ts";

// Changes to Jobs in place, which keep the indexes that each Job has completed.

const WIDEST_BATCH = 8;

export async function suspendJobs(client: Client<Job>, { jobs }: Progress): Promise<void> {
  await inParallel(jobs.filter(isRunning), WIDEST_BATCH, async ({ metadata }) => {
    await client.patch(metadata, { spec: { suspend: true } }).catch(ignore(isNotFound));
  });
}

/** Resumes and resizes a JobSet's Jobs, and resizes an elastic one, in each group that may start. */
export async function updateJobs(
  client: Client<Job>,
  run: Run,
  plan: Plan,
  { groups, leftovers }: Progress,
  booking: Booking,
): Promise<JobProblem | undefined> {
  let problem: JobProblem | undefined;
  for (const progress of groups.filter((each) => mayStart(run, each, booking))) {
    const isElastic = progress.group.minPods !== undefined;
    // Once a rank has succeeded, the training is over and another could not join.
    const isEnding = isElastic && progress.jobs.some(({ status }) => status?.succeeded);
    if (isEnding || !(isElastic || keepsProgress(run))) continue;
    const { parallelism = 1, completions } = asGranted(progress.group, booking).job.spec;
    const hasOtherSize = ({ spec }: Job): boolean =>
      spec.parallelism !== parallelism || (completions !== undefined && spec.completions !== completions);
    await inParallel(progress.jobs.filter(isRunning).filter(hasOtherSize), WIDEST_BATCH, async ({ metadata }) => {
      await client.patch(metadata, { spec: { parallelism, completions } }).catch((error: unknown) => {
        if (isTransient(error)) throw error;
        problem ??= problemOf(new ChildRefused(Job, metadata, error));
      });
    });

    const stopped = progress.jobs.filter((job) => job.spec.suspend && !isOver(job) && !hasPods(job));
    await inParallel(leftovers.length === 0 ? stopped : [], WIDEST_BATCH, (job) =>
      resume(client, job, templateFor(run, plan, progress, job, booking)),
    );
  }
  return problem;
}

/** The pod template that the Job would have if it were made now, with the labels that Kubernetes gave it. */
function templateFor(run: Run, plan: Plan, progress: GroupProgress, job: Job, booking: Booking): object {
  const { name, uid } = job.metadata;
  const pod = templateOf(run, progress.group, indexOf(job), booking);
  const { template } = jobManifest(run, plan, progress.group, indexOf(job), pod).spec;
  const generated = Object.entries({ "job-name": name, "controller-uid": uid }).flatMap(([key, value]) => [
    [key, value],
    [`batch.kubernetes.io/${key}`, value],
  ]);
  const labels = { ...template.metadata?.labels, ...Object.fromEntries(generated) };
  return { ...template, metadata: { ...template.metadata, labels } };
}

/** Kubernetes lets a suspended Job change only where its pods run. For any other change, the Job is made anew. */
async function resume(client: Client<Job>, { metadata, status }: Job, template: object): Promise<void> {
  try {
    // It allows even that only for a Job with no start time.
    if (status?.startTime) await client.patch(metadata, { status: { startTime: null } }, { subresource: "status" });
    const changes = [
      { op: "replace", path: "/spec/template", value: template },
      { op: "replace", path: "/spec/suspend", value: false },
    ];
    await client.patch(metadata, changes, { type: "json" });
  } catch (error) {
    if (error instanceof ApiError && [400, 422].includes(error.code)) {
      await client.delete(metadata, { propagation: "Foreground" });
    } else if (!isNotFound(error)) throw error;
  }
}
