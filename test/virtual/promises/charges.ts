import { GANG_MEMBER, GpuClaim, groupBy, Pod, sumBy } from "@remuda/core/resources";
import type { Layout } from "../layout.ts";
import type { World } from "../world.ts";
import { claimsIn, heldBy, usesIn } from "./facts.ts";

/** Promise 2: no workload holds a GPU that the ledger has not charged, and no card is given twice. */
export function checkCharges(world: World, layout: Layout) {
  const { store } = world;
  /** Members whose claim was deleted. Their pods are charged by themselves. */
  const disowned = new Set<string | undefined>();

  store.listen(GpuClaim, ({ before, after }) => {
    const ids = new Set(after?.status?.members?.map(({ id }) => id));
    const known = new Set(before?.status?.members?.map(({ id }) => id));
    const dropped = [...known].filter((id) => !ids.has(id));
    if (!after) return dropped.forEach((id) => disowned.add(id));
    const user = dropped.length > 0 && usesIn(store).find(({ pod }) => dropped.includes(memberOf(pod)!));
    if (user) world.report("2", `pod ${user.pod.metadata.name} still has its cards, and its member is gone`);
    if ([...ids].every((id) => known.has(id))) return;

    world.count("admissions");
    const members = store.list(GpuClaim).flatMap(({ status }) => status?.members ?? []);
    const held = layout.queues.map(({ name }) => sumBy(claimsIn(store, name), heldBy));
    checkTotals(world, layout, "booked", members, held);
  });

  store.listen(Pod, ({ before, after }) => {
    if (!after || after.spec.schedulingGates || (before && !before.spec.schedulingGates)) return;
    const { namespace = "", name } = after.metadata;
    if (namespace === "others") return;
    const isBooked = claimsIn(store, namespace).some(({ status }) =>
      status?.members?.some(({ id }) => id === memberOf(after)),
    );
    if (!isBooked && !disowned.has(memberOf(after))) world.report("2", `pod ${name} is past its gate with no member`);

    const uses = usesIn(store);
    const gpusOf = (some: typeof uses) => sumBy(some, ({ gpus }) => gpus);
    const used = layout.queues.map((queue) => gpusOf(uses.filter(({ pod }) => pod.metadata.namespace === queue.name)));
    checkTotals(world, layout, "in use", uses, used);
  });
}

const memberOf = ({ metadata }: Pod) => metadata.annotations?.[GANG_MEMBER];

interface Holding {
  node?: string | undefined;
  cards?: string[] | undefined;
  gpus?: number | undefined;
}

function checkTotals(world: World, { nodes, queues }: Layout, how: string, all: Holding[], byQueue: number[]) {
  const parts = all.flatMap(({ cards = [], gpus = 0 }) => cards.map((card) => ({ card, part: gpus / cards.length })));
  for (const [card, own] of groupBy(parts, (each) => each.card))
    if (sumBy(own, ({ part }) => part) > 1) world.report("2", `card ${card} is ${how} more than once`);
  for (const { name, cards } of nodes) {
    const total = sumBy(all, ({ node, gpus = 0 }) => (node === name ? gpus : 0));
    if (total > cards) world.report("2", `${name} has ${cards} cards, and ${total} are ${how}`);
  }
  for (const [i, { name, limit }] of queues.entries())
    if (byQueue[i]! > limit) world.report("2", `queue ${name} has a limit of ${limit}, and ${byQueue[i]} cards ${how}`);
}
