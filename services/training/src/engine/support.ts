import { applied, type Child, ChildRefused, type Children, createOnly, kept } from "@remuda/core/apply";
import { type Controller, type Factory, problemOf } from "@remuda/core/controller";
import { isAlreadyExists, isNotFound, isTransient } from "@remuda/core/kube";
import {
  ConfigMap,
  type KubeObject,
  PersistentVolumeClaim,
  PriorityClass,
  Secret,
  Service,
} from "@remuda/core/resources";
import { ATTEMPT, JOB_NAME } from "../template/names.ts";
import { serviceManifest } from "./manifests.ts";
import { deletePodGroup, POD_GROUPS, podGroupId } from "./pod-group-kinds.ts";
import type { Progress } from "./progress.ts";
import type { JobProblem, Plan, PodGroup, Run } from "./run.ts";
import type { VolumeClaim } from "./volume-claims.ts";

/** What pods need in place before they start: ranks without their Service would wait for each other on idle GPUs. */
export class Support<T extends KubeObject> {
  /** PodGroups are not watched, so those that are known to be gone are remembered. */
  private readonly deleted = new WeakSet<PodGroup>();
  private readonly children: Children;
  private readonly services: Controller<Service>;
  private readonly claims: Controller<KubeObject>;
  private readonly priorities: Controller<PriorityClass>;

  constructor(
    private readonly factory: Factory,
    owners: Controller<T>,
    set: string,
  ) {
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
    const due = new Set(
      groups.filter(({ awaits, complete }) => awaits.length === 0 && !complete).map(({ group }) => group.name),
    );
    const needed = plan.podGroups.filter(
      (podGroup) => !job.spec.suspend && podGroup.groups.some((name) => due.has(name)),
    );
    try {
      for (const podGroup of plan.podGroups) await this.track(job, podGroup, needed.includes(podGroup));
      for (const claim of plan.claims) if (claim.retained) await this.retain(claim);
      await this.children.apply(job, [
        ...this.service(job, plan),
        ...this.claims.cache.ownedBy(job).map((claim) => kept(PersistentVolumeClaim, claim)),
        ...plan.claims.filter(({ retained }) => !retained).map((claim) => this.owned(job, claim)),
        ...plan.files,
        ...needed.map((podGroup) => forAttempt(job, podGroup)),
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

  private async track(job: Run, podGroup: PodGroup, isNeeded: boolean): Promise<void> {
    if (isNeeded) return void this.deleted.delete(podGroup);
    if (!this.deleted.has(podGroup)) await deletePodGroup(this.factory.kube, job, podGroupId(podGroup));
    this.deleted.add(podGroup);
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

/** A child that is not watched is written again only if its manifest changes, which the attempt makes it do on a resume. */
function forAttempt({ status }: Run, { child }: PodGroup): Child {
  if (child.policy !== "apply") return child;
  const { metadata, ...rest } = child.build();
  return applied(child.kind, {
    ...rest,
    metadata: { ...metadata, annotations: { [ATTEMPT]: String(status?.attempt ?? 0) } },
  });
}
