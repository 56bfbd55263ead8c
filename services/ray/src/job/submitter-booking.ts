import type { Child } from "@remuda/core/apply";
import type { Factory } from "@remuda/core/controller";
import { keptChildren } from "@remuda/core/controller";
import type { PodTemplate } from "@remuda/core/resources";
import { GpuClaim, InvalidSpec, RayJob } from "@remuda/core/resources";
import { tokens } from "@remuda/core/service";
import { asksForGpus, Gangs, gated } from "@remuda/core/workload";
import { inject, injectable } from "tsyringe";
import { SUBMITTER_POD_SET } from "../cluster/pod-sets.ts";
import type { Attempt } from "./attempt.ts";
import type { JobInput } from "./validate.ts";

/** What a submitter's GPUs call for. */
export interface SubmitterBooking {
  prepare: (template: PodTemplate) => PodTemplate;
  /** A GpuClaim of the RayJob's own, if it needs one. */
  children: Child[];
  /** Set until that claim exists. The gpu service deletes a gated pod that has none. */
  lacksClaim?: boolean;
}

/** The template of a submitter that runs in a Job and asks for GPUs. */
export function gpuSubmitter({ spec }: RayJob, { submitterTemplate }: JobInput): PodTemplate | undefined {
  return spec.submissionMode === "K8sJobMode" && submitterTemplate && asksForGpus(submitterTemplate)
    ? submitterTemplate
    : undefined;
}

/**
 * Books a submitter's GPUs. They are part of the gang of the job's own cluster, so that the cluster never holds cards
 * while its submitter waits. On a cluster that was there before, the submitter's pod waits for cards by itself.
 */
@injectable()
export class SubmitterBookings {
  private readonly gangs: Gangs;

  constructor(@inject(tokens.factory) private readonly factory: Factory) {
    this.gangs = new Gangs(factory);
    this.gangs.wake(factory.ray.rayJob);
  }

  async of(job: RayJob, input: JobInput | InvalidSpec, { cluster, own }: Attempt): Promise<SubmitterBooking> {
    const template = input instanceof InvalidSpec ? undefined : gpuSubmitter(job, input);
    const isDue = cluster?.status?.state === "ready" || this.gangs.claimOf(job) !== undefined;
    if (!template || !isDue) return { prepare: (each) => each, children: keptChildren(this.factory, job, [GpuClaim]) };

    const claim = cluster && own ? this.gangs.claimOf(cluster) : undefined;
    const group = claim?.spec.groups.find(({ name }) => name === SUBMITTER_POD_SET);
    if (claim && group && !claim.spec.partial) {
      const prepare = (each: PodTemplate): PodTemplate =>
        gated(this.gangs.withRuntimeClass(job, each), claim.spec.gang, group.name, group.shape);
      return { prepare, children: [] };
    }

    const { batch, core } = this.factory;
    const pods = batch.job.cache.ownedBy(job).flatMap((each) => core.pod.cache.ownedBy(each));
    const podSet = { name: SUBMITTER_POD_SET, template, field: "spec.submitterPodTemplate", count: 1 };
    const booking = await this.gangs.bookLater(job, [podSet], pods);
    const { children } = booking;
    const lacksClaim = children.length > 0 && !booking.claim;
    return { prepare: (each) => booking.prepare(podSet.name, each), children, lacksClaim };
  }
}
