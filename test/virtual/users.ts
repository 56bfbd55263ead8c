import { GpuClaim, GpuDevice, isDeleting, type Kind, Pod, sumBy } from "@remuda/core/resources";
import { create, createUnbookedPod, type Layout, type QueueLayout } from "./layout.ts";
import { fitsEmptyCluster, minimumOf, podsOf } from "./promises/facts.ts";
import type { Random } from "./random.ts";
import { Gang } from "./stand-ins/gang.ts";
import type { World } from "./world.ts";

const MOST_GANGS = 8;

/** The people who use the cluster, and the programs that they run. */
export class Users {
  /** While `busy` they submit and change work, and it ends. While `frozen` nothing happens. While `draining` work only ends. */
  phase: "busy" | "frozen" | "draining" = "busy";
  /** By name, the seconds that each gang has yet to run. */
  private readonly workLeft = new Map<string, number>();
  private readonly random: Random;
  /** Whether the first queue gets most of the work, and the others ask for no more than they are guaranteed. */
  private readonly hasOneBorrower: boolean;

  constructor(
    private readonly world: World,
    private readonly layout: Layout,
  ) {
    const random = (this.random = world.random.fork());
    this.hasOneBorrower = random.chance(0.5);
    const gapMs = random.pick([4000, 12_000, 30_000]);
    const whileBusy = (act: () => void) => () => this.phase === "busy" && act();
    world.repeat(
      () => random.between(0, gapMs),
      whileBusy(() => this.submit()),
    );
    world.repeat(
      () => random.between(0, 40_000),
      whileBusy(() => this.meddle()),
    );
    world.repeat(
      () => 2000,
      () => this.phase !== "frozen" && this.work(2),
    );
    for (const { name, hami } of layout.nodes) {
      if (hami || !random.chance(0.2)) continue;
      const { metadata } = createUnbookedPod(world.store, name);
      world.clock.after(random.between(20_000, 200_000), () => world.store.delete("pods", metadata));
    }
  }

  /** New work just as a fault strikes, so that two processes, or one before and after, decide differently. */
  rush(withinMs: number) {
    for (let i = 0; i < 4; i++)
      this.world.clock.after(
        this.random.between(0, withinMs),
        () => this.phase === "busy" && this.submit(MOST_GANGS + 6),
      );
  }

  private submit(mostGangs = MOST_GANGS) {
    const { random, world, layout } = this;
    const queue = this.hasOneBorrower && random.chance(0.4) ? layout.queues[0]! : random.pick(layout.queues);
    const gpus = random.pick([0.5, 1, 1, 1, 2, 2, 4]);
    const count = random.between(1, gpus > 1 ? 2 : 5);
    const spec = {
      count,
      gpus,
      graceSeconds: random.pick([5, 30, 120]),
      ...(random.chance(0.35) && { minCount: random.between(1, count), count: count + random.between(0, 3) }),
      ...(random.chance(0.3) && { cpus: Math.ceil(gpus) * random.pick([1, 12]) }),
      ...(random.chance(0.15) && { model: random.pick(layout.nodes).model }),
      ...(random.chance(0.3) && { priorityClassName: random.pick(["low", "high"]) }),
    };
    const isModest = this.hasOneBorrower && queue !== layout.queues[0];
    const isFull = isModest ? spec.count * gpus > this.unaskedIn(queue) : world.store.list(Gang).length >= mostGangs;
    if (!isFull) this.add(queue, spec);
  }

  /** Each queue asks for what is left of its guarantee, and nothing happens after that. */
  freeze() {
    for (const queue of this.layout.queues) {
      const count = Math.min(Math.floor(this.unaskedIn(queue)), this.random.between(1, 4));
      if (count > 0) this.add(queue, { count, gpus: 1, graceSeconds: 30 });
    }
    this.phase = "frozen";
  }

  private unaskedIn({ name, guaranteed }: QueueLayout) {
    const own = this.world.store.list(Gang).filter(({ metadata }) => metadata.namespace === name);
    return guaranteed - sumBy(own, ({ spec }) => spec.count * spec.gpus);
  }

  private add(queue: QueueLayout, spec: Gang["spec"]) {
    const { random, world, layout } = this;
    if (!fitsEmptyCluster(spec, queue, layout)) return;
    const name = `g${world.store.version}`;
    create(world.store, Gang, { metadata: { namespace: queue.name, name }, spec });
    this.workLeft.set(name, random.pick([4, 10, 30, 120]));
    world.count("gangs");
  }

  /** Resizes an elastic gang, or deletes something by hand. */
  private meddle() {
    const { random, world } = this;
    const elastic = world.store.list(Gang).filter(({ spec }) => spec.minCount !== undefined);
    if (elastic.length > 0 && random.chance(0.4)) {
      const { metadata, spec } = random.pick(elastic);
      world.store.patch("gangs", metadata, { spec: { count: spec.minCount! + random.between(0, 5) } });
      return world.count("resizes");
    }
    const kind = random.pick<Kind>([Gang, GpuClaim, GpuDevice, Pod]);
    const objects = world.store.list(kind).filter(({ metadata }) => metadata.namespace !== "others");
    if (objects.length === 0) return;
    world.store.delete(kind.plural, random.pick(objects).metadata);
    world.count("deletions by hand");
  }

  /** A gang works while its minimum runs. It then ends by its pods' exit or by its deletion. */
  private work(seconds: number) {
    const { store } = this.world;
    for (const gang of store.list(Gang)) {
      const { metadata, status } = gang;
      const running = podsOf(store, gang).filter((pod) => pod.status?.phase === "Running" && !isDeleting(pod));
      const done = this.phase === "draining" ? 5 * seconds : seconds;
      if (status?.lifecycle?.phase === "Succeeded") store.delete("gangs", metadata);
      else if (running.length < minimumOf(gang.spec)) continue;
      else if (this.workLeft.get(metadata.name)! > 0)
        this.workLeft.set(metadata.name, this.workLeft.get(metadata.name)! - done);
      else if (this.random.chance(0.3)) store.delete("gangs", metadata);
      else for (const pod of running) store.patch("pods", pod.metadata, { status: { phase: "Succeeded" } }, "status");
    }
  }
}
