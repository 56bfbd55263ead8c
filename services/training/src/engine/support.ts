import { type Child, ChildRefused, type Children, createOnly, kept } from "@remuda/core/apply";
import { type Controller, type Factory, problemOf } from "@remuda/core/controller";
import { isAlreadyExists, isNotFound, isTransient } from "@remuda/core/kube";
import {
  bareKind,
  ConfigMap,
  type KubeObject,
  PersistentVolumeClaim,
  PriorityClass,
  Secret,
  Service,
} from "@remuda/core/resources";
import { JOB_NAME } from "../template/names.ts";
import { serviceManifest } from "./manifests.ts";
import type { Progress } from "./progress.ts";
import type { JobProblem, Plan, Run } from "./run.ts";
import type { VolumeClaim } from "./volume-claims.ts";

export const CoschedulingPodGroup = bareKind("scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups", "none");
export const VolcanoPodGroup = bareKind("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups", "none");
const POD_GROUPS = [CoschedulingPodGroup, VolcanoPodGroup];

/** What pods need in place before they start: ranks without their Service would wait for each other on idle GPUs. */
export class Support<T extends KubeObject> {
  private readonly children: Children;
  private readonly services: Controller<Service>;
  private readonly claims: Controller<KubeObject>;
  private readonly priorities: Controller<PriorityClass>;

  constructor(factory: Factory, owners: Controller<T>, set: string) {
    this.services = factory.for(Service);
    this.claims = factory.for<KubeObject>(PersistentVolumeClaim);
    this.priorities = factory.for(PriorityClass);
    const kinds = [Service, PersistentVolumeClaim, Secret, ConfigMap, ...POD_GROUPS];
    this.children = factory.apply.set(owners.kind, { set, kinds });
    owners.owns(this.services, { update: () => false });
    owners.owns(this.claims, { update: () => false });
  }

  async provide(job: Run, plan: Plan, { groups }: Progress): Promise<JobProblem | undefined> {
    const unknown = plan.podGroups
      .map(({ priorityClassName }) => priorityClassName)
      .find((name) => name && !this.priorities.cache.get({ name }));
    const waiting = `waiting for PriorityClass ${unknown}, which does not exist`;
    if (unknown) return { reason: "PriorityClassNotFound", message: waiting, retry: true };
    const due = new Set(groups.filter(({ awaits }) => awaits.length === 0).map(({ group }) => group.name));
    try {
      for (const claim of plan.claims) if (claim.retained) await this.retain(claim);
      await this.children.apply(job, [
        ...this.service(job, plan),
        ...this.claims.cache.ownedBy(job).map((claim) => kept(PersistentVolumeClaim, claim)),
        ...plan.claims.filter(({ retained }) => !retained).map((claim) => this.owned(job, claim)),
        ...plan.files,
        ...plan.podGroups.filter((podGroup) => podGroup.groups.some((name) => due.has(name))).map(({ child }) => child),
      ]);
      return undefined;
    } catch (error) {
      if (isTransient(error)) throw error;
      const { reason, message } = problemOf(error);
      const noCrd = error instanceof ChildRefused && isNotFound(error.cause) && POD_GROUPS.includes(error.kind);
      const hint = noCrd ? "; install the scheduler that the runtime's podGroupPolicy names" : "";
      return { reason, message: message + hint, retry: true };
    }
  }

  remove(job: Run): Promise<void> {
    return this.children.apply(job, []);
  }

  private service(job: Run, plan: Plan): Child[] {
    const manifest = serviceManifest(job, plan);
    if (!manifest) return [];
    const ref = { namespace: job.metadata.namespace, name: manifest.metadata.name };
    const selectsOurs = this.services.cache.get(ref)?.spec.selector?.[JOB_NAME] === job.metadata.name;
    return [createOnly(Service, ref, () => manifest, { shared: selectsOurs || Boolean(plan.spec.network?.subdomain) })];
  }

  private owned(job: Run, { manifest }: VolumeClaim): Child {
    const shared = this.claims.cache.get(manifest.metadata)?.metadata.labels?.[JOB_NAME] === job.metadata.name;
    return createOnly(PersistentVolumeClaim, manifest.metadata, () => manifest, { shared });
  }

  private async retain({ manifest }: VolumeClaim): Promise<void> {
    if (this.claims.cache.get(manifest.metadata)) return;
    await this.claims.client.create(manifest).catch((error: unknown) => {
      if (isAlreadyExists(error)) return;
      throw isTransient(error) ? error : new ChildRefused(PersistentVolumeClaim, manifest.metadata, error);
    });
  }
}
