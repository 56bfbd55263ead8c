import { type ClaimMember, GpuClaim, isDeleting, isTrue, Pod, sumBy } from "@remuda/core/resources";
import type { Layout } from "../layout.ts";
import { PRIORITIES } from "../stand-ins/admission.ts";
import type { World } from "../world.ts";
import { claimsIn, cpusOf, gangOf, heldBy, minimumOf, type Spec, usesIn } from "./facts.ts";

/** How old the facts behind a decision may be while no fault is injected. */
const STALE_MS = 2000;

const priorityOf = ({ priorityClassName = "" }: Spec) => PRIORITIES[priorityClassName] ?? 0;

/** Promise 4, as far as one eviction shows it: it has a ground, takes no more than it must, and its victims are told. */
export function checkPreemptions(world: World, { queues }: Layout) {
  const { store, clock } = world;
  const borrowedAt = new Map<string, number>();
  const noteBorrowers = () => {
    const uses = usesIn(store);
    for (const { name, guaranteed } of queues) {
      const claims = claimsIn(store, name);
      const filled = new Set(claims.flatMap(({ status }) => status?.members?.map(({ pod }) => pod?.uid) ?? []));
      const unbooked = uses.filter(({ pod }) => pod.metadata.namespace === name && !filled.has(pod.metadata.uid));
      if (sumBy(claims, heldBy) + sumBy(unbooked, ({ gpus }) => gpus) > guaranteed) borrowedAt.set(name, clock.now);
    }
  };
  world.repeat(() => STALE_MS / 2, noteBorrowers);
  store.listen(GpuClaim, ({ before, after }) => after && before && heldBy(after) > heldBy(before) && noteBorrowers());

  store.listen(GpuClaim, ({ before, after }) => {
    const taken = before && after ? takenMembers(before, after) : [];
    if (!before || !after || taken.length === 0) return;
    const { namespace = "", name } = after.metadata;
    const isWhole = after.status?.lifecycle?.phase === "Evicting";
    world.count(isWhole ? "gangs preempted" : "gangs shrunk");
    for (const { pod: ref } of taken) {
      const pod = ref && store.get(Pod, { namespace, name: ref.name });
      const runs = pod?.metadata.uid === ref?.uid && pod?.status?.phase === "Running" && !isDeleting(pod);
      if (runs && !isTrue(pod.status?.conditions, "DisruptionTarget"))
        world.report("4", `victim ${ref!.name} was not told`);
    }

    const [uid] = (isWhole ? after.status?.eviction?.for : after.status?.shrink?.for)?.split("/") ?? [];
    const claim = store.list(GpuClaim).find(({ metadata }) => metadata.uid === uid);
    const [victim, preemptor] = [gangOf(store, after), claim && gangOf(store, claim)];
    if (!victim || !preemptor || clock.now < world.disturbedUntil) return;
    noteBorrowers();
    const since = clock.now - STALE_MS;
    const hasGround = ({ metadata, spec } = preemptor) =>
      metadata.namespace === namespace
        ? priorityOf(spec) > priorityOf(victim.spec)
        : (borrowedAt.get(namespace) ?? -Infinity) >= since;
    // An admission of the same cycle, which is written beside the eviction, may be what makes the queue a borrower.
    clock.after(STALE_MS, () => {
      if (!hasGround() && clock.now > world.disturbedUntil)
        world.report("4", `${name} was evicted for ${preemptor.metadata.name}, which had no right to its cards`);
    });
    // One cycle may give the spare pods to one preemptor, and stop the rest for a second. The claim names only the second.
    const alsoWaiting = store
      .list(GpuClaim)
      .filter((each) => each !== claim && each.status?.lifecycle?.phase === "Queued")
      .flatMap((each) => gangOf(store, each) ?? [])
      .filter((gang) => hasGround(gang));
    const spare = taken.length - minimumOf(victim.spec) - sumBy(alsoWaiting, ({ spec }) => minimumOf(spec));
    if (isWhole && victim.spec.minCount !== undefined && fitsInPlaceOf(preemptor.spec, victim.spec, spare))
      world.report(
        "4",
        `${name} was stopped for ${preemptor.metadata.name}, although ${spare} spare pods would have done`,
      );
  });
}

function takenMembers({ status: before }: GpuClaim, { status: after }: GpuClaim): ClaimMember[] {
  const held = before?.members?.filter(({ evicted }) => !evicted) ?? [];
  if (after?.eviction?.count !== before?.eviction?.count) return after?.eviction?.reason === "Preempted" ? held : [];
  return held.filter(({ id }) => after?.members?.some((member) => member.id === id && member.evicted));
}

/** Whether each pod of the preemptor could take the place of a spare pod of the victim. */
function fitsInPlaceOf(preemptor: Spec, victim: Spec, spare: number) {
  const isSmaller = preemptor.gpus >= 1 && preemptor.gpus <= victim.gpus && cpusOf(preemptor) <= cpusOf(victim);
  return isSmaller && !preemptor.model && preemptor.count <= spare;
}
