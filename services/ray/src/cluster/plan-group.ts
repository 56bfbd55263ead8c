import { isDeleting, type Pod } from "@remuda/core/resources";
import { isPodReady } from "@remuda/core/workload";
import { HOST_INDEX } from "../names.ts";
import { isDead, type Replica, replicasOf, withIncarnations } from "./replicas.ts";

export interface GroupGoal {
  hosts: number;
  /** Replicas are added until there are this many, counting those that are on their way out. */
  fillTo: number;
  /** Replicas beyond this many are removed. */
  trimTo: number;
  /** Pods that must go, with the rest of their replica. */
  mustDelete(pod: Pod): boolean;
  /** By replica index, how many replicas have had it. */
  history: readonly number[];
}

/** A pod that does not exist yet. */
export interface MissingPod {
  index: number;
  incarnation: number;
  host: number;
}

export interface GroupPlan {
  keep: Pod[];
  add: MissingPod[];
  /** Replicas that are left out of `keep` only because a member seems to be absent. */
  broken: Replica[];
  /** The history, with every replica that is not kept counted. */
  history: number[];
  /** When a dead pod that is kept for now is to be replaced. */
  dueAt?: number;
}

/** An index whose pods keep dying gets a new one at most this often. */
const RECREATE_BACKOFF_MS = 10_000;
const FREE_REPLACEMENTS = 3;
/** One reconcile creates no more pods than this, so planning more would be wasted. */
const MOST_ADDED = 256;

/** Which pods of one group stay, and which are missing. Those in neither list are deleted. */
export function planGroup(goal: GroupGoal, pods: readonly Pod[], now: Date): GroupPlan {
  const { hosts, history } = goal;
  const replicas = replicasOf(pods, hosts);
  const plan: GroupPlan = { keep: [], add: [], broken: [], history: [] };
  const sound: Replica[] = [];
  const leaving: Replica[] = [];

  for (const replica of replicas) {
    const dead = replica.pods.some(isDead);
    const dueAt = dead ? recreateAt(replica) : 0;
    if (replica.pods.some((pod) => isDeleting(pod) || goal.mustDelete(pod)) || (dead && dueAt <= now.getTime())) {
      leaving.push(replica);
    } else if (replica.pods.length === hosts || isUnfinished(replica, goal)) {
      sound.push(replica);
      if (dead) plan.dueAt = Math.min(plan.dueAt ?? dueAt, dueAt);
    } else {
      leaving.push(replica);
      plan.broken.push(replica);
    }
  }
  if (sound.length > goal.trimTo) leaving.push(...sound.sort(mostUsefulFirst).splice(goal.trimTo));
  plan.history = withIncarnations(withIncarnations(history, sound, hosts), leaving, 0);

  const addHosts = (index: number, incarnation: number, present: readonly Pod[]): void => {
    const filled = new Set(present.map(({ metadata }) => metadata.labels?.[HOST_INDEX]));
    for (let host = 0; host < hosts; host++) if (!filled.has(String(host))) plan.add.push({ index, incarnation, host });
  };
  for (const { index, incarnation, pods: members } of sound) {
    plan.keep.push(...members);
    if (members.length < hosts) addHosts(index ?? 0, incarnation ?? 0, members);
  }
  const taken = new Set(replicas.map(({ index }) => index));
  for (let index = 0, count = replicas.length; count < goal.fillTo && plan.add.length < MOST_ADDED; index++) {
    if (taken.has(index)) continue;
    addHosts(index, plan.history[index] ?? 0, []);
    count++;
  }
  return plan;
}

/** A replica that has never been whole is still being created, and has lost nothing. */
function isUnfinished({ index, incarnation, pods }: Replica, { hosts, history }: GroupGoal): boolean {
  if (index === undefined || incarnation === undefined) return false;
  return pods.length < hosts && incarnation >= (history[index] ?? 0);
}

function recreateAt({ incarnation = 0, pods }: Replica): number {
  if (incarnation < FREE_REPLACEMENTS) return 0;
  return Date.parse(pods[0]?.metadata.creationTimestamp ?? "") + RECREATE_BACKOFF_MS;
}

function mostUsefulFirst(a: Replica, b: Replica): number {
  const worth = ({ pods }: Replica): number =>
    Number(pods.every(isPodReady)) + Number(pods.every(({ spec }) => spec.nodeName));
  return worth(b) - worth(a) || (a.index ?? -1) - (b.index ?? -1) || (a.incarnation ?? 0) - (b.incarnation ?? 0);
}
