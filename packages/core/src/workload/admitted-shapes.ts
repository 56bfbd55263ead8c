import { LRUCache } from "lru-cache";
import { Kube } from "../kube/api.ts";
import { ignore, isTransient } from "../kube/errors.ts";
import { Pod } from "../resources/builtin/pod.ts";
import type { PodShape } from "../resources/gpu/shape.ts";
import { hashJson } from "../resources/json.ts";
import { slim } from "../resources/kind.ts";
import type { KubeObject } from "../resources/object.ts";
import type { PodTemplate } from "../resources/pod-template.ts";
import { gated, shapeDigest } from "./gate.ts";
import { shapeOfPod } from "./shape.ts";

/** How long the answer for one template stands for those like it. */
export const DRY_RUN_TTL_MS = 30_000;

/**
 * Finds out what a template's pods will be like once admission plugins and webhooks have changed them, by creating one
 * with `dryRun`. It is a forecast: the gpu service checks each real pod, and books again if that differs.
 */
export class AdmittedShapes {
  private readonly answers = new LRUCache<string, Promise<PodShape | undefined>>({ max: 1000, ttl: DRY_RUN_TTL_MS });

  constructor(private readonly kube: Kube) {}

  /** Undefined if the API server refuses the pod, as under a full ResourceQuota. `shape` is the template's own. */
  of({ metadata }: KubeObject, template: PodTemplate, shape: PodShape): Promise<PodShape | undefined> {
    // Workloads made from one manifest differ in their names, which their templates repeat.
    const general = JSON.stringify(template).replaceAll(metadata.uid, "").replaceAll(metadata.name, "");
    const key = hashJson([metadata.namespace, shape, general]);
    const known = this.answers.get(key);
    if (known) return known;

    const answer = this.dryRun(metadata.namespace, gated(template, metadata.uid, "", shape), shape);
    this.answers.set(key, answer);
    answer.catch(() => this.answers.delete(key));
    return answer;
  }

  private async dryRun(
    namespace: string | undefined,
    pod: PodTemplate,
    shape: PodShape,
  ): Promise<PodShape | undefined> {
    const metadata = { ...pod.metadata, namespace, name: `remuda-dry-run-${shapeDigest(shape)}` };
    const admitted = await this.kube
      .client(Pod)
      .preview({ metadata, spec: pod.spec })
      .catch(ignore((error) => !isTransient(error)));
    return (
      admitted && shapeOfPod(slim(Pod, { ...admitted, metadata: { ...admitted.metadata, resourceVersion: "" } }), shape)
    );
  }
}
