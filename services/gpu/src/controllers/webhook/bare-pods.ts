import type { Factory } from "@remuda/core/controller";
import { ignore, isAlreadyExists } from "@remuda/core/kube";
import { controllerReference, GANG, GANG_SHAPE, isDeleting, Pod, readPodTemplate, slim } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { claimRefOf, gpuRequestsOf, shapeDigest, shapeOf, shapeOfPod } from "@remuda/core/workload";
import { BARE_POD_GROUP, digestOf, isBarePod, isGated } from "../../ledger/pods.ts";

function awaitsClaim(pod: Pod): boolean {
  return isBarePod(pod) && isGated(pod) && !isDeleting(pod);
}

/** Gives each pod that the webhook has gated a claim of its own. */
@injectable()
export class BarePods {
  constructor(@inject(tokens.factory) private readonly factory: Factory) {}

  register(): void {
    const { core, gpu } = this.factory;
    core.pod.onChange(
      (pod) => (pod && awaitsClaim(pod) && !gpu.gpuClaim.cache.get(claimRefOf(pod)) ? this.claimFor(pod) : undefined),
      { create: awaitsClaim, update: (_, after) => awaitsClaim(after), delete: () => false, generic: awaitsClaim },
    );
    core.pod.owns(gpu.gpuClaim, { update: () => false });
  }

  /** The shape is taken from the pod as it was stored, since other webhooks may have added to it. */
  private async claimFor({ metadata }: Pod): Promise<void> {
    const { core, gpu } = this.factory;
    const pod = await core.pod.client.get(metadata);
    if (pod?.metadata.uid !== metadata.uid || !awaitsClaim(pod)) return;
    const shape = shapeOfPod(slim(Pod, pod), { ...shapeOf(readPodTemplate(pod, ""), ""), gpus: gpuRequestsOf(pod) });
    if (digestOf(pod) !== shapeDigest(shape))
      await core.pod.client.patch(metadata, { metadata: { annotations: { [GANG_SHAPE]: shapeDigest(shape) } } });

    const ownerReferences = [{ ...controllerReference(pod), blockOwnerDeletion: undefined }];
    const spec = {
      gang: metadata.labels?.[GANG],
      groups: [{ name: BARE_POD_GROUP, count: 1, shape, labels: pod.metadata.labels }],
    };
    await gpu.gpuClaim.client
      .create({ metadata: { ...claimRefOf(pod), ownerReferences }, spec })
      .catch(ignore(isAlreadyExists));
  }
}
