import { GpuClaim, Pod } from "@remuda/core/resources";
import { injectFaults } from "./faults.ts";
import { replaceGlobals } from "./globals.ts";
import { install, randomLayout } from "./layout.ts";
import { checkCharges } from "./promises/charges.ts";
import { checkGuarantees } from "./promises/guarantees.ts";
import { checkPreemptions } from "./promises/preemptions.ts";
import { checkStarts } from "./promises/starts.ts";
import { startReplica } from "./replica.ts";
import { Gang } from "./stand-ins/gang.ts";
import { Kubernetes } from "./stand-ins/kubernetes.ts";
import { Users } from "./users.ts";
import { type Violation, World } from "./world.ts";

export interface RunResult {
  seed: number;
  steps: number;
  digest: string;
  counts: Record<string, number>;
  violation: Violation | undefined;
}

export interface RunOptions {
  /** Hears of every write, fault and log line. */
  print?: ((line: string) => void) | undefined;
  /** The only fault to inject. */
  only?: string | undefined;
}

const BUSY_MS = 300_000;
/** Longer than a guarantee may take. */
const QUIET_MS = 65_000;
const SETTLE_MS = 900_000;
const DRAIN_MS = 1_800_000;

/** One cluster from its start until its last gang has ended. The seed decides everything. */
export async function run(seed: number, { print, only }: RunOptions = {}): Promise<RunResult> {
  const world = new World(seed, print);
  const crashed = (error: unknown) =>
    world.report("error", `a process crashed: ${error instanceof Error ? error.stack : String(error)}`);
  const restoreGlobals = replaceGlobals(world.clock, world.random.fork());
  process.on("unhandledRejection", crashed);
  try {
    await live(world, only).catch(crashed);
  } finally {
    process.off("unhandledRejection", crashed);
    restoreGlobals();
  }
  return { seed, steps: world.clock.steps, digest: world.digest(), counts: world.counts, violation: world.violation };
}

async function live(world: World, only: string | undefined) {
  const { clock, store } = world;
  /** False if the time ran out first. */
  async function until(isDone: () => boolean, mostMs: number) {
    for (const end = clock.now + mostMs; !world.violation && !isDone(); await clock.step())
      if (clock.now > end) return false;
    return true;
  }

  const layout = randomLayout(world.random.fork());
  world.trace(() => JSON.stringify(layout));
  install(store, layout);
  for (const check of [checkCharges, checkStarts, checkGuarantees, checkPreemptions]) check(world, layout);
  const kubernetes = new Kubernetes(world);
  const users = new Users(world, layout);
  for (const service of ["gpu", "gpu", "gangs"] as const) startReplica(world, service);

  // 1. Work comes and goes, under faults.
  injectFaults(world, kubernetes, users, only);
  await until(() => false, BUSY_MS);

  // 2. Nothing comes or ends, so preemption must end, and then all writes.
  users.freeze();
  let lastEvictionAt = 0;
  store.listen(Pod, ({ after }) => after || (lastEvictionAt = clock.now));
  if (!(await until(() => clock.now > Math.max(world.lastWriteAt, world.disturbedUntil) + QUIET_MS, SETTLE_MS))) {
    if (clock.now - lastEvictionAt < 2 * QUIET_MS)
      world.report("4", `pods are still stopped ${SETTLE_MS / 1000} s after the last change`);
    else world.report("settles", `objects are still written ${SETTLE_MS / 1000} s after the last change`);
  }

  // 3. Work ends, so every gang must get its turn, and leave nothing behind.
  users.phase = "draining";
  const isEmpty = () => [Gang, GpuClaim, Pod].every(({ plural }) => store.table(plural).size === 0);
  if (!(await until(isEmpty, DRAIN_MS))) {
    const left = [...store.list(Gang), ...store.list(GpuClaim), ...store.list(Pod)].map(
      ({ metadata }) => metadata.name,
    );
    world.report("1", `these never ended: ${left.join(", ")}`);
  }
}
