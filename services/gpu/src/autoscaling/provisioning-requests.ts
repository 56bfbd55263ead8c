import { ignore, isAlreadyExists, isNotFound, type Kube } from "@remuda/core/kube";
import { bareKind, builtinConditions, builtinKind, envelope, type Kind, type KubeObject } from "@remuda/core/resources";
import { z } from "zod";
import type { WorkloadInfo } from "../scheduler/workload-info.ts";
import { type Asker, askerOf, PLACEHOLDER, type Progress, type Provisioner, requestMetadata } from "./provisioner.ts";
import { POD_SET, standInSpec } from "./stand-in-pod.ts";

export const PROVISIONING_API = "autoscaling.x-k8s.io/v1";
const ATOMIC_CLASS = "best-effort-atomic-scale-up.autoscaling.x-k8s.io";
const ENDINGS = new Set(["Failed", "BookingExpired", "CapacityRevoked"]);

const schema = z.object({ ...envelope, status: z.object({ conditions: builtinConditions.optional() }).optional() });
const ProvisioningRequest = builtinKind(
  PROVISIONING_API,
  "ProvisioningRequest",
  "provisioningrequests",
  "none",
  schema,
);
const PodTemplate: Kind = bareKind("v1", "PodTemplate", "podtemplates", "none");

/** Asks cluster-autoscaler, which adds all of a gang's nodes or none. */
export class ProvisioningRequests implements Provisioner {
  constructor(
    private readonly kube: Kube,
    private readonly image: string,
    /** The only namespaces to look in, if the service is limited. */
    private readonly namespaces: readonly string[],
  ) {}

  async ask(workload: WorkloadInfo): Promise<Progress> {
    const metadata = requestMetadata(workload);
    const requests = this.kube.client(ProvisioningRequest);
    const existing = await requests.get(metadata);
    if (existing) {
      const ending = existing.status?.conditions?.find(({ type, status }) => status === "True" && ENDINGS.has(type));
      const failure = ending && `its ProvisioningRequest has the condition ${ending.type}: ${ending.message ?? ""}`;
      return { since: Date.parse(existing.metadata.creationTimestamp), failure };
    }

    await this.withdraw({ namespace: metadata.namespace, uid: workload.uid });
    const podSets = [];
    for (const [index, podSet] of workload.needs.entries()) {
      const name = `${metadata.name}-${index}`;
      const labels = { ...metadata.labels, [POD_SET]: String(index) };
      const template = { metadata: { labels }, spec: standInSpec(podSet, labels, this.image) };
      await this.kube
        .client(PodTemplate)
        .create({ metadata: { ...metadata, name }, template })
        .catch(ignore(isAlreadyExists));
      podSets.push({ podTemplateRef: { name }, count: podSet.count });
    }
    await requests.create({ metadata, spec: { provisioningClassName: ATOMIC_CLASS, podSets } });
    return { since: Date.now() };
  }

  async withdraw({ namespace, uid }: Asker): Promise<void> {
    for (const kind of [ProvisioningRequest as Kind, PodTemplate])
      for (const { metadata } of await this.list(kind, namespace, `${PLACEHOLDER}=${uid}`))
        await this.kube.client(kind).delete(metadata);
  }

  async askers(): Promise<Asker[]> {
    const scopes = this.namespaces.length > 0 ? this.namespaces : [undefined];
    const lists = await Promise.all(scopes.map((scope) => this.list(ProvisioningRequest, scope, PLACEHOLDER)));
    return lists.flat().map(askerOf);
  }

  private async list(kind: Kind, namespace: string | undefined, labelSelector: string): Promise<KubeObject[]> {
    return (await this.kube.client(kind).list({ namespace, labelSelector }).catch(ignore(isNotFound)))?.items ?? [];
  }
}
