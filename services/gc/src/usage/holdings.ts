import {
  type Activity,
  type ClaimMember,
  controllerOf,
  findCondition,
  GANG,
  type GpuClaim,
  GpuDevice,
  isDeleting,
  type KubeObject,
  Namespace,
  type Pod,
  SWEEP,
  submitterOf,
  type UsagePeriod,
  unpacked,
} from "@remuda/core/resources";
import { gpusOf, isPodFinished } from "@remuda/core/workload";
import { workloadKindOf } from "../kinds.ts";
import { outermost } from "../owners.ts";
import type { Cached } from "../views.ts";

/** Whom cards are charged to. */
export type Payer = Pick<UsagePeriod, "kind" | "name" | "user" | "submitted" | "labels">;

/** Cards that one pod, or one member of a claim, holds now. */
export interface Holding extends Pick<UsagePeriod, "holder" | "queue" | "model" | "gpus" | "activity"> {
  payer: Payer;
  /** False if the workload is not cached, so that an earlier record knows the payer better. */
  isCertain: boolean;
  /** When it began, in epoch milliseconds, if that is known. */
  since: number | undefined;
}

export interface Observed {
  claims: readonly GpuClaim[];
  pods: readonly Pod[];
  /** The queue that the namespace draws on. */
  queue: string | undefined;
  modelOfNode: ReadonlyMap<string | undefined, string | undefined>;
  cached: Pick<Cached, "get">;
  /** From `lastClaims`. */
  claimOfPod?: ReadonlyMap<string, string> | undefined;
}

/** By UID, the claim that last listed each pod. A deleted workload's pods outlive its claim, and are still its to pay for. */
export function lastClaims(
  { claims, pods }: Pick<Observed, "claims" | "pods">,
  before: ReadonlyMap<string, string> = new Map(),
): Map<string, string> {
  const present = new Set(pods.map(({ metadata }) => metadata.uid));
  const known = new Map([...before].filter(([pod]) => present.has(pod)));
  for (const { metadata, status } of claims.map(unpacked))
    for (const { pod } of status?.members ?? []) if (pod) known.set(pod.uid, metadata.uid);
  return known;
}

/** All that one namespace holds: what its claims have booked, and the cards of its pods that no claim lists. */
export function holdingsOf({ claims, pods, queue, modelOfNode, cached, claimOfPod }: Observed): Holding[] {
  const byUid = new Map<string | undefined, Pod>(pods.map((pod) => [pod.metadata.uid, pod]));
  const booked = new Set<string | undefined>();

  const ofClaims = claims.map(unpacked).flatMap((claim) => {
    const { members = [], lifecycle } = claim.status ?? {};
    if (members.length === 0) return [];
    const common = {
      holder: claim.metadata.uid,
      queue: lifecycle?.queue,
      ...payerOf(cached, claim),
    };
    const activityOf = activities(claim, byUid);
    return members.map((member) => {
      const { gpus = 0, cards: [card] = [], node, pod } = member;
      booked.add(pod?.uid);
      const model =
        (card && cached.get(GpuDevice, { name: card })?.status?.devName) ??
        modelOfNode.get(node ?? byUid.get(pod?.uid)?.spec.nodeName);
      return { ...common, model, gpus, since: bookedAt(claim, member), activity: activityOf(member) };
    });
  });

  const ofPods = pods.flatMap((pod) => {
    const { metadata, spec, status } = pod;
    // A claim has paid for such a pod's time so far, and pays until it is released.
    const wasBooked = metadata.labels?.[GANG] !== undefined;
    if (!spec.nodeName || isPodFinished(pod) || booked.has(metadata.uid) || (wasBooked && isDeleting(pod))) return [];
    const gpus = gpusOf(pod);
    if (gpus === 0) return [];
    const since = wasBooked
      ? undefined
      : timeOf(findCondition(status?.conditions, "PodScheduled")?.lastTransitionTime ?? metadata.creationTimestamp);
    const claim = claimOfPod?.get(metadata.uid);
    const { payer, isCertain } = payerOf(cached, pod);
    return [
      {
        holder: claim ?? (controllerOf(pod) ?? metadata).uid,
        queue,
        since,
        model: modelOfNode.get(spec.nodeName),
        activity: hasStarted(pod) ? ("working" as const) : ("starting" as const),
        gpus,
        payer,
        isCertain: isCertain && !claim,
      },
    ];
  });
  return [...ofClaims, ...ofPods].filter(({ gpus }) => gpus > 0);
}

/** A claim that has grown does not say when. Its pod took the member just afterwards. */
function bookedAt({ status }: GpuClaim, { pod }: ClaimMember): number | undefined {
  const mayHaveGrown = (status?.lifecycle?.counts?.admitted ?? 0) > 1;
  return timeOf(mayHaveGrown ? pod?.since : status?.lifecycle?.since);
}

function hasStarted(pod: Pod | undefined): boolean {
  return pod?.status?.phase === "Running" || pod?.status?.phase === "Succeeded";
}

/** A gang works once all of its pods run. In a group that pods join and leave, each one counts for itself. */
function activities(
  { spec, status }: GpuClaim,
  pods: ReadonlyMap<string | undefined, Pod>,
): (member: ClaimMember) => Activity {
  const elastic = new Set(spec.groups.filter(({ step }) => step).map(({ name }) => name));
  const runs = ({ pod }: ClaimMember): boolean => hasStarted(pods.get(pod?.uid));
  const isWhole = status?.members?.every((member) => elastic.has(member.group) || runs(member));
  return (member) => (!isWhole || !runs(member) ? "starting" : status?.measured?.idleSince ? "idle" : "working");
}

function timeOf(text: string | undefined): number | undefined {
  return Date.parse(text ?? "") || undefined;
}

export function payerOf(cached: Pick<Cached, "get">, start: KubeObject): { payer: Payer; isCertain: boolean } {
  const { kind, name, object, isCertain } = outermost(cached, start);
  const namespace = cached.get(Namespace, { name: object.metadata.namespace ?? "" });
  // The webhook vouches for the submitter of a workload, and of nothing else.
  const user = workloadKindOf(object) && submitterOf(object)?.slice(0, LONGEST_USER);
  return {
    payer: {
      kind,
      name,
      user,
      submitted: object.metadata.creationTimestamp,
      labels: chosenLabels({ ...namespace?.metadata.labels, ...object.metadata.labels }),
    },
    isCertain,
  };
}

/** Labels that controllers set. No bill goes by them. */
const GENERATED =
  /^(?!app\.kubernetes\.io\/)([^/]*\.)?(kubernetes\.io|k8s\.io|ray\.io|remuda\.dev)\/|^(controller-uid|job-name|pod-template-hash|controller-revision-hash)$/;
const MOST_LABELS = 32;
/** Without the webhook the name is any annotation, which may be as large as a page. */
const LONGEST_USER = 512;

function chosenLabels(labels: Record<string, string>): Record<string, string> | undefined {
  const chosen = Object.entries(labels).filter(([key]) => key === SWEEP || !GENERATED.test(key));
  return chosen.length > 0
    ? Object.fromEntries(chosen.sort(([a], [b]) => (a < b ? -1 : 1)).slice(0, MOST_LABELS))
    : undefined;
}
