import { InvalidSpec, refuseIf, sumBy, type TrainJob } from "@remuda/core/resources";
import { groupNamed } from "../template/checks.ts";
import { jobName, podAddress } from "../template/names.ts";
import { fieldOf, type Group, type Outline } from "../template/outline.ts";

export const MOST_JOBS = 5000;
export const MOST_PODS = 100_000;
const LONGEST_NAME = 63;

export function checkCount(count: number, field: string): number {
  if (count >= 1 && count <= MOST_PODS) return count;
  throw new InvalidSpec(field, `is ${count}, and must be from 1 to ${MOST_PODS}`);
}

/** The number of nodes that the job or its runtime asks for, if either does. */
export function nodesOf({ spec }: TrainJob, { runtime }: Outline): number | undefined {
  const policy = runtime.spec?.mlPolicy;
  if (spec.trainer?.numNodes !== undefined) return checkCount(spec.trainer.numNodes, "spec.trainer.numNodes");
  return policy && checkCount(policy.numNodes ?? 1, fieldOf(runtime, "spec.mlPolicy.numNodes"));
}

export function podsOf(groups: readonly Group[]): number {
  return sumBy(groups, ({ replicas, pods }) => replicas * pods);
}

export function checkSizes(job: TrainJob, { runtime, groups }: Outline): void {
  const field = fieldOf(runtime, "spec.template.spec.replicatedJobs");
  const jobs = sumBy(groups, ({ replicas }) => replicas);
  if (jobs < 1 || jobs > MOST_JOBS) throw new InvalidSpec(field, `make ${jobs} Jobs, and may make 1 to ${MOST_JOBS}`);
  refuseIf(podsOf(groups) > MOST_PODS, field, `make ${podsOf(groups)} pods, and may make at most ${MOST_PODS}`);

  const longest = groups
    .filter(({ replicas }) => replicas > 0)
    .map(({ name, replicas, pods }) => `${jobName(job, name, replicas - 1)}-${Math.max(pods - 1, 0)}-xxxxx`)
    .reduce((a, b) => (b.length > a.length ? b : a));
  if (longest.length <= LONGEST_NAME) return;
  const room = job.metadata.name.length - (longest.length - LONGEST_NAME);
  const why = `pod names such as ${longest} would exceed ${LONGEST_NAME}`;
  throw new InvalidSpec("metadata.name", `may have at most ${room} characters with this runtime, or ${why}`);
}

/** The address of the pod that the template names as coordinator, which becomes a label. */
export function coordinatorOf(job: TrainJob, outline: Outline): string | undefined {
  if (!outline.spec.coordinator) return undefined;
  const { replicatedJob, jobIndex = 0, podIndex = 0 } = outline.spec.coordinator;
  const field = fieldOf(outline.runtime, "spec.template.spec.coordinator");
  const { replicas, pods } = groupNamed(outline.groups, replicatedJob, field);
  if (jobIndex < 0 || jobIndex >= replicas || podIndex < 0 || podIndex >= pods) {
    throw new InvalidSpec(field, `${replicatedJob} has no pod ${podIndex} in Job ${jobIndex}`);
  }
  const address = podAddress(job, outline, replicatedJob, jobIndex, podIndex);
  if (address.length <= LONGEST_NAME) return address;
  throw new InvalidSpec("metadata.name", `is too long: the coordinator label ${address} exceeds ${LONGEST_NAME}`);
}
