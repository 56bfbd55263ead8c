import type { Request } from "@remuda/core/kube";
import type { GpuClaim } from "@remuda/core/resources";
import type { Random } from "./random.ts";
import { LEASE_SECONDS, startReplica } from "./replica.ts";
import type { Kubernetes } from "./stand-ins/kubernetes.ts";
import { type Fate, LATE_MS } from "./stand-ins/link.ts";
import type { Users } from "./users.ts";
import type { Process, World } from "./world.ts";

interface Scene {
  world: World;
  random: Random;
  kubernetes: Kubernetes;
  users: Users;
  /** A process that leads, more often of the gpu service than of the workloads'. */
  target: Process;
  /** How long the fault lasts. */
  ms: number;
  /** Counts the fault, and says for how much longer it has effects. */
  struck(this: void, ms: number): void;
}

/** For a standby to take the lease and check its caches, and for the longest back-off to end. */
const RECOVERY_MS = 1000 * LEASE_SECONDS + 10_000;
const TRAP_MS = 60_000;

const isAdmission = ({ path, body }: Request) =>
  path.includes("/gpuclaims/") && ((body as GpuClaim).status?.members?.some(({ pod }) => !pod) ?? false);
const writesTo =
  (plural: string) =>
  ({ path }: Request) =>
    path.includes(`/${plural}`);
const WRITES = [isAdmission, isAdmission, isAdmission, ...["gpuclaims", "gpuledgers", "pods", "nodes"].map(writesTo)];

/** Strikes as the target sends its next write of some sort, if it does so in time. */
function atWrite({ world, random, target }: Scene, spring: () => Fate) {
  const [matches, until] = [random.pick(WRITES), world.clock.now + TRAP_MS];
  target.link.trap = { matches: (request) => world.clock.now < until && matches(request), spring };
}

function kill({ world, random, target, struck }: Scene) {
  if (!target.actor.isAlive) return;
  target.actor.isAlive = false;
  if (!target.ignoresLease) world.clock.after(random.between(0, 5000), () => startReplica(world, target.service));
  struck(5000 + LATE_MS);
}

function during({ world, ms, struck }: Scene, begin: () => void, end: () => void) {
  begin();
  world.clock.after(ms, end);
  struck(ms + LATE_MS);
}

const FAULTS: Record<string, (scene: Scene) => void> = {
  crash: kill,

  "crash with a write in flight": (scene) =>
    atWrite(scene, () => {
      kill(scene);
      return { heldUpMs: scene.random.pick([0, scene.random.between(0, LATE_MS)]) };
    }),

  "pause past the lease with a write in flight": (scene) =>
    atWrite(scene, () => {
      const ms = 1000 * LEASE_SECONDS + scene.random.between(0, 10_000);
      scene.target.actor.pausedUntil = scene.world.clock.now + ms;
      scene.struck(ms);
      return { heldUpMs: ms };
    }),

  "write that arrives after its timeout": (scene) =>
    atWrite(scene, () => {
      scene.struck(LATE_MS);
      const breaksAfterMs = scene.random.between(2000, 10_000);
      return { breaksAfterMs, heldUpMs: breaksAfterMs + scene.random.between(0, 3000) };
    }),

  "two leaders": (scene) => {
    const { world, random, target } = scene;
    const rival = startReplica(world, "gpu", true);
    rival.mirror.lagMs = random.pick([40, 40, 5000]);
    during(
      scene,
      () => undefined,
      () => (rival.actor.isAlive = false),
    );
    // With equal knowledge they would decide alike. They differ over what arrives while an admission is on its way.
    const spring = () => {
      scene.users.rush(2000);
      return { heldUpMs: random.between(2000, 6000) };
    };
    target.link.trap = { matches: (request) => rival.actor.isAlive && isAdmission(request), spring };
  },

  "failing requests": (scene) => {
    const { random, target } = scene;
    const some = () => random.pick([0, 0.05, 0.3]);
    const trouble = { refused: some(), replyLost: some(), late: some(), slow: some() };
    during(
      scene,
      () => (target.link.trouble = trouble),
      () => (target.link.trouble = {}),
    );
  },

  "late mirror": ({ world, random, target, ms, struck }) => {
    // After 15 s a reader stops trusting the mirror.
    const stalledMs = Math.min(ms, 14_000);
    for (const plural of ["pods", "gpuclaims", "nodes", "gpudevices", "gpuqueues", "gangs"])
      if (random.chance(0.4)) target.mirror.stalledUntil.set(plural, world.clock.now + stalledMs);
    struck(stalledMs);
  },

  "mirror out of sync": ({ world, random, target, ms, struck }) => {
    const plural = random.pick(["pods", "gpuclaims"]);
    const sink = target.mirror.sinks.get(plural);
    target.mirror.stalledUntil.set(plural, world.clock.now + ms + random.between(0, 3000));
    world.clock.after(0, () => sink?.synced(false), target.actor);
    world.clock.after(ms, () => sink?.synced(true), target.actor);
    struck(ms + 3000);
  },

  "pods that do not stop": ({ world, kubernetes, ms, struck }) => {
    kubernetes.stuckUntil = world.clock.now + 2 * ms;
    struck(2 * ms);
  },
};

export const FAULT_NAMES = Object.keys(FAULTS);

/**
 * Injects faults while the users are busy. Each run has its own choice of them and its own rate, and one run in five
 * has none. With `only`, it has that one, and often.
 */
export function injectFaults(world: World, kubernetes: Kubernetes, users: Users, only?: string) {
  const { clock } = world;
  const random = world.random.fork();
  const names = only ? [only] : FAULT_NAMES.filter(() => random.chance(0.5));
  const gapMs = only ? 20_000 : random.pick([20_000, 40_000, 150_000]);
  if (names.length === 0 || (!only && random.chance(0.2))) return;

  world.repeat(
    () => random.between(0, gapMs),
    () => {
      const service = random.chance(0.8) ? "gpu" : "gangs";
      const leaders = world.replicas.filter((each) => each.leads && each.service === service);
      if (users.phase !== "busy" || leaders.length === 0) return;
      const [name, target, ms] = [random.pick(names), random.pick(leaders), random.between(2000, 30_000)];
      const struck = (lastsMs: number) => {
        world.count(name);
        users.rush(2000);
        world.trace(() => `fault: ${name}, at ${target.actor.name} for ${ms} ms`);
        world.disturbedUntil = Math.max(world.disturbedUntil, clock.now + lastsMs + RECOVERY_MS);
      };
      FAULTS[name]!({ world, random, kubernetes, users, target, ms, struck });
    },
  );
}
