import { kept } from "@remuda/core/apply";
import type { Factory, Generated } from "@remuda/core/controller";
import type { Recorder } from "@remuda/core/kube";
import { type AITrainingJob, type AITrainingJobStatus, isDeleting, Pod, Service } from "@remuda/core/resources";
import { keepsPods } from "./endings.ts";
import type { Nodes } from "./nodes.ts";
import type { Ending } from "./record.ts";
import { endingStatus } from "./status.ts";

/** Takes a job from the decision that it ends to its final phase. It needs no valid spec. */
export class WindDown {
  constructor(
    private readonly factory: Factory,
    private readonly nodes: Nodes,
    private readonly recorder: Recorder,
  ) {}

  /** The status that stores the decision. */
  begin(job: AITrainingJob, ending: Ending, now: Date): AITrainingJobStatus {
    const isNews = job.status?.phase !== ending.phase;
    if (isNews && ending.phase !== "Succeed") this.recorder.warning(job, ending.reason, ending.message);
    return this.statusOf(job, ending, now);
  }

  async turn(job: AITrainingJob, ending: Ending, now: Date): Promise<Generated<AITrainingJob>> {
    const { pods, services } = this.remainsOf(job);
    const status = (): AITrainingJobStatus => this.statusOf(job, ending, now);
    if (keepsPods(job, ending))
      return {
        children: [...services.map((each) => kept(Service, each)), ...pods.map((pod) => kept(Pod, pod))],
        status,
      };
    await this.nodes.forceOff(job, pods, now);
    return { children: [], status };
  }

  /** Tools written for the original operator read the last message from an annotation named after the final phase. */
  async annotate(job: AITrainingJob): Promise<void> {
    const ending = job.status?.ending;
    if (!ending || isDeleting(job) || job.metadata.annotations?.[ending.phase] !== undefined) return;
    const annotations = { [ending.phase]: ending.message };
    await this.factory.elastic.aiTrainingJob.client.patch(job.metadata, { metadata: { annotations } });
  }

  private statusOf(job: AITrainingJob, ending: Ending, now: Date): AITrainingJobStatus {
    const { pods, services } = this.remainsOf(job);
    const final = job.status?.phase === ending.phase || keepsPods(job, ending) || pods.length + services.length === 0;
    return endingStatus(job, ending, final, now);
  }

  private remainsOf(job: AITrainingJob): { pods: Pod[]; services: Service[] } {
    const { pod, service } = this.factory.core;
    return { pods: pod.cache.ownedBy(job), services: service.cache.ownedBy(job) };
  }
}
