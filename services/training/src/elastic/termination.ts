import { type Factory, keptChildren } from "@remuda/core/controller";
import { type AITrainingJob, isDeleting, Pod, Service } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import type { Outcome } from "@remuda/core/workload";
import { keepsPods } from "./endings.ts";
import { Nodes } from "./nodes.ts";
import type { Ending } from "./record.ts";
import { endingStatus, type Update } from "./status.ts";

/** Takes a job from the decision that it ends to its final phase. It needs no valid spec. */
@injectable()
export class Termination {
  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(Nodes) private readonly nodes: Nodes,
  ) {}

  /** The status that stores the decision. */
  begin(job: AITrainingJob, ending: Ending, now: Date): Update {
    const isNews = job.status?.phase !== ending.phase;
    if (isNews && ending.phase !== "Succeed") this.factory.recorder.warning(job, ending.reason, ending.message);
    return this.statusOf(job, ending, now);
  }

  /** Removes the pods and Services of a job whose ending is stored, unless its `cleanPodPolicy` keeps them. */
  async finish(job: AITrainingJob, ending: Ending, now: Date): Promise<Outcome<AITrainingJob>> {
    const update = (): Update => this.statusOf(job, ending, now);
    if (keepsPods(job, ending)) return { children: keptChildren(this.factory, job, [Service, Pod]), update };
    await this.nodes.forceDelete(job, this.factory.core.pod.cache.ownedBy(job), now);
    return { children: [], update };
  }

  /** Tools written for the original operator read the last message from an annotation named after the final phase. */
  async annotate(job: AITrainingJob): Promise<void> {
    const ending = job.status?.ending;
    if (!ending || isDeleting(job) || job.metadata.annotations?.[ending.phase] !== undefined) return;
    const annotations = { [ending.phase]: ending.message };
    await this.factory.elastic.aiTrainingJob.client.patch(job.metadata, { metadata: { annotations } });
  }

  private statusOf(job: AITrainingJob, ending: Ending, now: Date): Update {
    const isCleared = keptChildren(this.factory, job, [Service, Pod]).length === 0;
    const final = job.status?.phase === ending.phase || keepsPods(job, ending) || isCleared;
    return endingStatus(job, ending, final, now);
  }
}
