import type { Factory } from "@remuda/core/controller";
import type { GpuQueue, PodTemplate } from "@remuda/core/resources";
import { Job, objectMeta, podShape, queueFor, readField, readPodTemplate } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import {
  asksFor,
  asksForAccelerators,
  NVIDIA,
  namesOtherScheduler,
  OtherQueues,
  withRuntimeClass,
} from "@remuda/core/workload";
import { asksForDraGpus, draRequestsOf } from "../../devices/dra/requests.ts";
import { isHamiNode } from "../../devices/hami/index.ts";
import { EXEMPT_GROUP, PLAIN_GROUP } from "../../ledger/pods.ts";
import { COSCHEDULING_GROUP, jobOf, sharedGangOf, statedGroupSize } from "../../plain/family.ts";
import { Snapshots } from "../snapshots.ts";
import { EDIT_REFUSAL } from "./guard.ts";
import { type AdmissionRequest, gating, orRefusal, refusal, type Verdict } from "./review.ts";

const ALLOWED: Verdict = { allowed: true };
const newMetadata = objectMeta.pick({ labels: true, annotations: true, ownerReferences: true });

/** Decides which new pods are gated, and as part of which gang. */
@injectable()
export class PodAdmission {
  private readonly otherQueues: OtherQueues;

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(Snapshots) private readonly snapshots: Snapshots,
  ) {
    this.otherQueues = new OtherQueues(factory.kube);
  }

  async decide(request: AdmissionRequest): Promise<Verdict> {
    return request.operation === "UPDATE" ? refusal(403, EDIT_REFUSAL) : orRefusal(() => this.admit(request));
  }

  /** A pod has no UID yet, so one that starts alone has its gang named after the request. */
  private async admit({ uid, namespace, object }: AdmissionRequest): Promise<Verdict> {
    const { core, gpu } = this.factory;
    const pod = readPodTemplate(object, "");
    // A queue that was applied together with this pod may not have reached the cache yet.
    const queue =
      queueFor(namespace, gpu.gpuQueue.cache.listValid()) ??
      queueFor(namespace, (await gpu.gpuQueue.client.list()).items);
    if (!queue) {
      const isAtRisk = asksFor(pod, NVIDIA) && !namesOtherScheduler(pod) && core.node.cache.list().some(isHamiNode);
      return isAtRisk ? gating(pod, uid, EXEMPT_GROUP) : ALLOWED;
    }
    if (!this.mayUseAccelerators(pod, namespace) || (await this.isAnothers(pod, namespace, queue))) return ALLOWED;

    const metadata = newMetadata.parse(pod.metadata ?? {});
    // Read now, so that a bad size is refused where its author sees it.
    statedGroupSize(metadata);
    return gating(withRuntimeClass(pod, queue), sharedGangOf(metadata) ?? uid, PLAIN_GROUP);
  }

  /** A claim whose template is not there yet may turn out to be for GPUs. */
  private mayUseAccelerators(pod: PodTemplate, namespace: string): boolean {
    if (asksForAccelerators(pod)) return true;
    const claims = readField(podShape.pick({ resourceClaims: true }), pod.spec, "spec");
    const requests = draRequestsOf(claims, namespace, this.snapshots.dra);
    return !Array.isArray(requests) || asksForDraGpus(requests);
  }

  /** Coscheduling's label only names a gang. It takes a pod to another system if the scheduler's name does too. */
  private async isAnothers(pod: PodTemplate, namespace: string, queue: GpuQueue): Promise<boolean> {
    if (queue.spec.otherQueues === "Never") return false;
    const owner = jobOf(newMetadata.parse(pod.metadata ?? {}));
    const job = owner && this.factory.for(Job).cache.get({ namespace, name: owner.name });
    const metadata = { ...pod.metadata, labels: { ...pod.metadata?.labels, [COSCHEDULING_GROUP]: "" } };
    const labels = { ...job?.metadata.labels, [COSCHEDULING_GROUP]: "" };
    return this.otherQueues.takes({ metadata: { labels } }, [{ ...pod, metadata }]);
  }
}
