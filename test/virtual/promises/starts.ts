import { GpuClaim, Pod, sumBy } from "@remuda/core/resources";
import type { Layout } from "../layout.ts";
import { MODEL } from "../stand-ins/gang.ts";
import { nodeOf } from "../stand-ins/kubernetes.ts";
import type { World } from "../world.ts";
import { usesIn } from "./facts.ts";

/** Promise 1: what would run without a queue runs with one, on the right node, first time. */
export function checkStarts(world: World, { nodes }: Layout) {
  const { store } = world;
  store.listen(Pod, ({ before, after }) => {
    if (!after || !before?.spec.schedulingGates || after.spec.schedulingGates) return;
    const { name } = after.metadata;
    const node = nodes.find((each) => each.name === nodeOf(after));
    if (!node) return world.report("1", `pod ${name} lost its gate and is pinned to no node`);
    const model = after.spec.nodeSelector?.[MODEL] ?? node.model;
    if (model !== node.model) world.report("1", `pod ${name} needs ${model}, and was sent to ${node.name}`);
    const beside = usesIn(store).filter((use) => use.node === node.name);
    const cpus = sumBy(beside, (use) => use.cpus);
    // Too many cards break the second promise.
    if (cpus > node.cpus && sumBy(beside, (use) => use.gpus) <= node.cards)
      world.report("1", `with pod ${name}, ${node.name} needs ${cpus} CPUs, and it has ${node.cpus}`);
    world.count("pods started");
  });

  // Only gangs that fit an empty cluster are submitted.
  store.listen(GpuClaim, ({ after }) => {
    const { eviction, lifecycle } = after?.status ?? {};
    if (eviction && eviction.reason !== "Preempted") world.report("1", `${after!.metadata.name}: ${eviction.message}`);
    // After a dry run that fails, a gang is judged by its bare template until the next, 30 s later.
    const isMisjudged = lifecycle?.reason === "NeverFits" && world.clock.now > world.disturbedUntil;
    if (isMisjudged || lifecycle?.reason === "AboveLimit")
      world.report("1", `${after!.metadata.name} could run, and is told that ${lifecycle?.message}`);
  });
}
