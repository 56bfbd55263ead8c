import { controllerOf, GpuClaim, isDeleting, isTrue, Pod, sumBy } from "@remuda/core/resources";
import type { Layout, QueueLayout } from "../layout.ts";
import { Gang } from "../stand-ins/gang.ts";
import type { Store } from "../stand-ins/store.ts";
import type { World } from "../world.ts";
import { claimsIn, cpusOf, gangOf, minimumOf, podsThatFit, type Use, usesIn } from "./facts.ts";

/** Beside `maxGraceSeconds`. */
const PROMISED_SECONDS = 40;

/**
 * Promise 3: a guarantee is served within a stated time. A gang is owed cards while all that its queue asks for is within
 * the guarantee, and its pods would fit once the other queues had given up their newest work as far as they borrow.
 */
export function checkGuarantees(world: World, layout: Layout) {
  const { store, clock } = world;
  let owedSince = new Map<string, number>();
  // A pod that was deleted before it became a victim keeps its own grace period.
  const victims = new Set<string>();
  store.listen(Pod, ({ before, after }) => {
    const isStopped = before && after && !isDeleting(before) && isDeleting(after);
    if (!isStopped || !isTrue(after.status?.conditions, "DisruptionTarget")) return;
    const { name, uid, deletionGracePeriodSeconds: grace = 0 } = after.metadata;
    victims.add(uid);
    const isByService = world.writer !== "cluster" && clock.now > world.disturbedUntil;
    if (isByService && grace > layout.maxGraceSeconds && isEvicted(store, after))
      world.report("3", `victim ${name} was given ${grace} s to stop, and its queue allows ${layout.maxGraceSeconds}`);
  });
  world.repeat(
    () => 1000,
    () => {
      const owed = layout.queues.flatMap((queue) => owedGangs(store, layout, queue, victims));
      for (const name of owed) if (!owedSince.has(name)) world.count("guarantees owed");
      owedSince = new Map(owed.map((name) => [name, owedSince.get(name) ?? clock.now]));
      for (const [name, since] of owedSince) {
        const seconds = (clock.now - Math.max(since, world.disturbedUntil)) / 1000;
        if (seconds > layout.maxGraceSeconds + PROMISED_SECONDS)
          world.report("3", `${name} is within its guarantee, and has waited ${seconds} s`);
      }
    },
  );
}

function isEvicted(store: Store, { metadata: { namespace = "", uid } }: Pod) {
  return claimsIn(store, namespace).some(({ status }) =>
    status?.members?.some(
      ({ pod, evicted }) => pod?.uid === uid && (evicted ?? status.lifecycle?.phase === "Evicting"),
    ),
  );
}

function owedGangs(store: Store, layout: Layout, queue: QueueLayout, victims: ReadonlySet<string>) {
  const gangs = store.list(Gang).filter(({ metadata }) => metadata.namespace === queue.name);
  if (sumBy(gangs, ({ spec }) => spec.count * spec.gpus) > queue.guaranteed) return [];
  const claims = claimsIn(store, queue.name);
  return gangs.flatMap(({ metadata, spec, status: own }) => {
    const { status } = claims.find((claim) => controllerOf(claim)?.uid === metadata.uid) ?? {};
    const members = status?.members?.length ?? 0;
    const lacking = members === 0 ? minimumOf(spec) : Math.min(spec.count - members, 1);
    if (lacking <= 0 || own?.lifecycle?.phase === "Succeeded") return [];

    // Growth and preempted work have less choice of victims, which is enough only for pods that can use any card.
    const usesAnyCard = spec.gpus === 1 && !spec.model && cpusOf(spec) <= 8;
    if ((members > 0 || status?.eviction) && !usesAnyCard) return [];
    const uses = usesIn(store).filter(({ pod }) => !victims.has(pod.metadata.uid));
    // The queue's own stopping pods still use its guarantee.
    if (uses.some(({ pod }) => pod.metadata.namespace === queue.name && isDeleting(pod))) return [];
    const staying = [
      ...uses.filter(({ pod }) => pod.metadata.namespace === "others" || pod.metadata.namespace === queue.name),
      ...layout.queues.flatMap((other) => (other === queue ? [] : notBorrowed(store, other, uses))),
    ];
    const places = sumBy(layout.nodes, (node) => {
      const here = staying.filter((use) => use.node === node.name);
      const cards = node.cards - sumBy(here, ({ gpus }) => Math.ceil(gpus));
      return podsThatFit(spec, { ...node, cards, cpus: node.cpus - sumBy(here, ({ cpus }) => cpus) });
    });
    return places >= lacking ? `${metadata.name} with ${members} members` : [];
  });
}

/** What a queue keeps once it has given up elastic pods and then whole gangs, newest first, until it borrows nothing. */
function notBorrowed(store: Store, { name, guaranteed }: QueueLayout, uses: readonly Use[]) {
  const own = uses.filter(({ pod }) => pod.metadata.namespace === name);
  const gangs = store.list(GpuClaim).flatMap((claim) => {
    const gang = claim.metadata.namespace === name && gangOf(store, claim);
    const pods = gang && own.filter(({ pod }) => controllerOf(pod)?.uid === gang.metadata.uid && !isDeleting(pod));
    return gang && pods ? { pods, least: minimumOf(gang.spec) } : [];
  });
  gangs.reverse();
  const steps = [
    ...gangs.flatMap(({ pods, least }) =>
      pods
        .slice(least)
        .reverse()
        .map((use) => [use]),
    ),
    ...gangs.map(({ pods, least }) => pods.slice(0, least)),
  ];
  const staying = new Set(own);
  const used = () => sumBy([...staying], ({ pod, gpus }) => (isDeleting(pod) ? 0 : gpus));
  for (const step of steps) if (used() > guaranteed) for (const use of step) staying.delete(use);
  return [...staying];
}
