import { ApiError, type Client, inParallel, isAlreadyExists, type Kube } from "@remuda/core/kube";
import {
  bySweepIndex,
  ConfigMap,
  type Kind,
  type KubeObject,
  type Manifest,
  type OwnerReference,
  Secret,
  SWEEP_WAITING,
  TrainingRuntime,
  workloadKinds,
} from "@remuda/core/resources";
import { WRITES_IN_FLIGHT } from "../workloads/actions.ts";
import { findKind, label } from "../workloads/kinds.ts";
import { findSweep, type Target, targetOf } from "../workloads/target.ts";
import type { Submission } from "./plan.ts";

/** An object that the jobs of a `run` own together, so that it goes with the last of them. */
export interface Attachment {
  kind: Kind;
  object: KubeObject;
}

function clientOf(kube: Kube, job: Manifest): Client<KubeObject> {
  return kube.client(findKind(String(job.kind), workloadKinds));
}

/** Throws what `submit` would for the runtime and the first job, and stores nothing. */
export async function checkSubmission(kube: Kube, submission: Submission): Promise<void> {
  const {
    jobs: [first],
    runtime,
  } = submission;
  await refuseNamesake(kube, submission);
  if (runtime) await kube.client(TrainingRuntime).dryRun(runtime);
  if (first) await clientOf(kube, first).dryRun(first).catch(explainNamesake(first));
}

/** Creates all of a submission, or deletes what it created. The jobs also become owners of `shared`. */
export async function submit(kube: Kube, submission: Submission, shared: readonly Attachment[] = []): Promise<Target> {
  const { namespace, sweep, runtime, secrets, codeOwner } = submission;
  const jobs: KubeObject[] = [];
  const made: Attachment[] = [];
  async function attach(kind: Kind, manifest: Manifest, owners: readonly KubeObject[] = []): Promise<KubeObject> {
    const metadata = { ...manifest.metadata, ownerReferences: owners.map(referenceTo) };
    const object = await kube.client(kind).create({ ...manifest, metadata });
    made.push({ kind, object });
    return object;
  }
  const create = async (job: Manifest): Promise<unknown> =>
    jobs.push(await clientOf(kube, job).create(job).catch(explainNamesake(job)));
  const waits = ({ metadata }: Manifest): boolean => SWEEP_WAITING in (metadata.annotations ?? {});

  await refuseNamesake(kube, submission);
  try {
    if (runtime) await attach(TrainingRuntime, runtime);
    // The code is never stored without an owner. It is there long before the first job has a pod to mount it in.
    await inParallel(submission.jobs.slice(0, 1), 1, create);
    const owners = codeOwner ? [await attach(ConfigMap, codeOwner, jobs)] : jobs;
    await inParallel(secrets, WRITES_IN_FLIGHT, (secret) => attach(Secret, secret, owners));
    // The gc service must find the first jobs there before it counts how many more may start.
    const others = submission.jobs.slice(1);
    for (const some of [others.filter((job) => !waits(job)), others.filter(waits)])
      await inParallel(some, WRITES_IN_FLIGHT, create);
    const common = [...made.filter(({ kind }) => kind !== Secret), ...shared];
    await inParallel(common, WRITES_IN_FLIGHT, (attachment) => addOwners(kube, attachment, jobs));
  } catch (error) {
    const all = [...jobs.map((object) => ({ kind: findKind(object.kind, workloadKinds), object })), ...made];
    await inParallel(all, WRITES_IN_FLIGHT, ({ kind, object }) =>
      kube
        .client(kind)
        .delete(object.metadata)
        .catch(() => false),
    );
    throw error;
  }
  return targetOf(namespace, jobs.sort(bySweepIndex), sweep);
}

function referenceTo({ apiVersion, kind, metadata: { name, uid } }: KubeObject): OwnerReference {
  return { apiVersion, kind, name, uid };
}

async function addOwners(
  kube: Kube,
  { kind, object: { metadata } }: Attachment,
  jobs: readonly KubeObject[],
): Promise<void> {
  const known = new Set(metadata.ownerReferences?.map(({ uid }) => uid));
  const added = jobs.map(referenceTo).filter(({ uid }) => !known.has(uid));
  if (added.length === 0) return;
  // Appending keeps whatever owner another `rerun` has added since the object was read.
  const patch =
    known.size > 0
      ? added.map((value) => ({ op: "add", path: "/metadata/ownerReferences/-", value }))
      : [{ op: "add", path: "/metadata/ownerReferences", value: added }];
  await kube.client(kind).patch(metadata, patch, { type: "json" });
}

async function refuseNamesake(kube: Kube, { namespace, sweep }: Submission): Promise<void> {
  if (sweep && (await findSweep(kube, namespace, sweep, { cached: true }))) throw nameTaken(label("sweep", sweep));
}

function explainNamesake({ kind, metadata }: Manifest): (error: unknown) => never {
  return (error) => {
    throw isAlreadyExists(error) ? nameTaken(label(String(kind), metadata.name)) : error;
  };
}

function nameTaken(name: string): Error {
  const cause = new ApiError(409, "AlreadyExists", `${name} already exists`);
  return new Error(`${name} already exists; choose another --name, or remove it with \`remuda cancel ${name}\``, {
    cause,
  });
}
