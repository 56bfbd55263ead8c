import type { Problem } from "@remuda/core/controller";
import type { NodeSelectorTerm, PodShape, Ref } from "@remuda/core/resources";
import { isDeleting, PersistentVolume, PersistentVolumeClaim, StorageClass } from "@remuda/core/resources";
import { ifAny } from "@remuda/core/workload";

/** The cluster's storage objects. It is replaced whenever one of them changes. */
export interface Storage {
  claim(ref: Ref): PersistentVolumeClaim | undefined;
  volume(name: string): PersistentVolume | undefined;
  classes: readonly StorageClass[];
}

/** What one volume means for the place of its pod. */
export interface VolumeNeed {
  /** The pod's node must match one of these. */
  terms?: NodeSelectorTerm[] | undefined;
  /** Why the pod cannot start anywhere yet. */
  problem?: Problem;
  /** Why only kube-scheduler can tell where it may run. */
  unknown?: string;
}

const DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class";
const SELECTED_NODE = "volume.kubernetes.io/selected-node";
/** Volumes from before CSI give their place in these labels, with `__` between values. */
const ZONE_LABELS = ["topology.kubernetes.io/zone", "topology.kubernetes.io/region"];

/** `users` counts the gang's pods that mount a claim. */
export function volumeNeeds(
  { volumeClaims = [], ephemeralVolumes = [] }: PodShape,
  namespace: string,
  users: (claim: string) => number,
  storage: Storage,
): VolumeNeed[] {
  const byDefault = storage.classes.findLast(({ metadata }) => metadata.annotations?.[DEFAULT_CLASS] === "true");
  return [
    ...volumeClaims.flatMap((name) => needsOfClaim({ namespace, name }, users(name), storage)),
    ...ephemeralVolumes.map(({ storageClassName = byDefault?.metadata.name }) => {
      const found = storage.classes.find(({ metadata }) => metadata.name === storageClassName);
      return followsPod(found) ? provisioned(found) : { unknown: "the place of its ephemeral volume is not known yet" };
    }),
  ];
}

/** The volume claims of a shape that take one pod at a time. */
export function exclusiveVolumesOf(
  { volumeClaims }: PodShape,
  namespace: string,
  storage: Storage,
): string[] | undefined {
  const modesOf = (name: string): string[] => storage.claim({ namespace, name })?.spec?.accessModes ?? [];
  return ifAny(volumeClaims?.filter((name) => modesOf(name).includes("ReadWriteOncePod")));
}

function needsOfClaim(ref: Ref, users: number, storage: Storage): VolumeNeed[] {
  const claim = storage.claim(ref);
  const name = `PersistentVolumeClaim ${ref.name}`;
  const notReady = (message: string): VolumeNeed[] => [{ problem: { reason: "VolumeNotReady", message } }];
  if (!claim || isDeleting(claim)) return notReady(`${name} does not exist`);

  const { volumeName, storageClassName } = claim.spec ?? {};
  if (volumeName) {
    const volume = storage.volume(volumeName);
    return volume ? needsOfVolume(volume) : notReady(`the volume of ${name} does not exist`);
  }

  const found = storage.classes.find(({ metadata }) => metadata.name === storageClassName);
  if (!followsPod(found)) return notReady(`${name} is not bound`);
  // The first pod to be scheduled settles where the volume is, and which other nodes can reach it is up to its driver.
  const isShared = users > 1 || claim.metadata.annotations?.[SELECTED_NODE] !== undefined;
  return [isShared ? { unknown: `${name} is made where its first pod runs` } : provisioned(found)];
}

function needsOfVolume({ metadata: { labels = {} }, spec }: PersistentVolume): VolumeNeed[] {
  const zones = ZONE_LABELS.filter((key) => labels[key]).map((key) => ({
    key,
    operator: "In",
    values: labels[key]?.split("__"),
  }));
  const unzoned = ZONE_LABELS.map((key) => ({ key, operator: "DoesNotExist" }));
  return [
    { terms: spec.nodeAffinity?.required?.nodeSelectorTerms },
    { terms: zones.length > 0 ? [{ matchExpressions: zones }, { matchExpressions: unzoned }] : undefined },
  ];
}

function followsPod(found: StorageClass | undefined): found is StorageClass {
  return found?.volumeBindingMode === "WaitForFirstConsumer";
}

function provisioned({ metadata, provisioner, allowedTopologies }: StorageClass): VolumeNeed {
  if (provisioner === "kubernetes.io/no-provisioner")
    return { unknown: `its volume is one of those that exist in StorageClass ${metadata.name}` };
  const terms = allowedTopologies?.map(({ matchLabelExpressions = [] }) => ({
    matchExpressions: matchLabelExpressions.map((each) => ({ ...each, operator: "In" })),
  }));
  return { terms: ifAny(terms) };
}
