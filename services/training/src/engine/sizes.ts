import { InvalidSpec, refuseIf, sumBy } from "@remuda/core/resources";
import { groupNamed } from "../template/checks.ts";
import { jobName, podAddress } from "../template/names.ts";
import type { Group, Layout } from "../template/outline.ts";
import type { Run } from "./run.ts";

export const MOST_JOBS = 5000;
export const MOST_PODS = 100_000;
const LONGEST_NAME = 63;

export function podsOf(groups: readonly Group[]): number {
  return sumBy(groups, ({ replicas, pods }) => replicas * pods);
}

export function checkSizes(run: Run, { at, noun, groups }: Layout): void {
  const field = at("replicatedJobs");
  const jobs = sumBy(groups, ({ replicas }) => replicas);
  if (jobs < 1 || jobs > MOST_JOBS) throw new InvalidSpec(field, `make ${jobs} Jobs, and may make 1 to ${MOST_JOBS}`);
  refuseIf(podsOf(groups) > MOST_PODS, field, `make ${podsOf(groups)} pods, and may make at most ${MOST_PODS}`);

  const longest = groups
    .filter(({ replicas }) => replicas > 0)
    .map((group) => longestName(run, group))
    .reduce((a, b) => (b.length > a.length ? b : a));
  if (longest.length <= LONGEST_NAME) return;
  const room = run.metadata.name.length - (longest.length - LONGEST_NAME);
  const why = `names such as ${longest} would exceed ${LONGEST_NAME}`;
  throw new InvalidSpec("metadata.name", `may have at most ${room} characters with this ${noun}, or ${why}`);
}

/** That of the group's last Job, of its last host name, or of its last pod where `completions` is given, as in JobSet. */
function longestName(run: Run, { name, replicas, job }: Group): string {
  const last = jobName(run, name, replicas - 1);
  const { completionMode = "Indexed", completions } = job.spec;
  if (completionMode !== "Indexed") return last;
  return completions === undefined ? `${last}-0` : `${last}-${Math.max(completions - 1, 0)}-xxxxx`;
}

/** The address of the pod that the template names as coordinator, which becomes a label. */
export function coordinatorOf(run: Run, layout: Layout): string | undefined {
  if (!layout.spec.coordinator) return undefined;
  const { replicatedJob, jobIndex = 0, podIndex = 0 } = layout.spec.coordinator;
  const field = layout.at("coordinator");
  const { replicas, job } = groupNamed(layout.groups, replicatedJob, field, layout.noun);
  const { completionMode = "Indexed", completions = 1 } = job.spec;
  refuseIf(completionMode !== "Indexed", field, `${replicatedJob} needs completionMode Indexed, or no pod has a name`);
  if (jobIndex < 0 || jobIndex >= replicas || podIndex < 0 || podIndex >= completions) {
    throw new InvalidSpec(field, `${replicatedJob} has no pod ${podIndex} in Job ${jobIndex}`);
  }
  const address = podAddress(run, layout, replicatedJob, jobIndex, podIndex);
  if (address.length <= LONGEST_NAME) return address;
  throw new InvalidSpec("metadata.name", `is too long: the coordinator label ${address} exceeds ${LONGEST_NAME}`);
}
