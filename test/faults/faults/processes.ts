import { pause, untilAborted } from "@remuda/core/kube";
import { SERVICES, type ServiceName, waitFor } from "@remuda/sandbox";
import { proxyNats } from "../rig/nats-proxy.ts";
import { LEASE_SECONDS } from "../rig/rig.ts";
import type { Run } from "../rig/run.ts";
import type { Fault } from "../schedule.ts";

export const WRITERS = ["ray", "training", "gpu", "gc"] as const;
export const MISHAPS = ["crash", "lost reply"] as const;
const TAKEOVER_MS = 2000;

/** The service's `n`th write takes effect, and the service never hears so: it crashes, or only the reply is lost. */
export function atWrite(service: ServiceName, n: number, mishap: (typeof MISHAPS)[number]): Fault {
  return async (run, _, storiesEnded) => {
    let writes = 0;
    // A story may end on seeing a write's effect, before the proxy has the reply.
    const unanswered = new Set<object>();
    run.hook({
      before(call) {
        if (call.service === service && call.isWrite && !storiesEnded.aborted) unanswered.add(call);
      },
      async after(call) {
        if (!unanswered.has(call)) return undefined;
        const strikes = ++writes === n;
        if (strikes && mishap === "crash") await run.rig.crash(service);
        unanswered.delete(call);
        return strikes ? "lose" : undefined;
      },
    });
    await untilAborted(storiesEnded);
    // A write that another fault has cut off is never answered.
    await waitFor("the last replies", () => writes > n || unanswered.size === 0, { timeoutMs: 2000 }).catch(
      () => undefined,
    );
    unanswered.clear();
    return writes >= n;
  };
}

export const losesReplies: Fault = async (run, dice, storiesEnded) => {
  let left = dice.between(1, 12);
  const undo = run.hook({
    after: ({ isWrite }) => (isWrite && dice.between(0, 3) === 0 && left-- > 0 ? "lose" : undefined),
  });
  await untilAborted(storiesEnded);
  undo();
};

export const killed =
  (service: ServiceName): Fault =>
  ({ rig }) =>
    rig.crash(service, { waitOutLease: true });

async function standbyOf({ rig }: Run, service: ServiceName) {
  const standby = await rig.spawn(service);
  await standby.ready();
  return { leader: rig.leaders[service], standby, leads: () => rig.leads(standby, service) };
}

/** It wakes with a full queue and a stale cache, while a write that it had sent is still on its way. */
export const pausedPastLease =
  (service: ServiceName): Fault =>
  async (run, dice) => {
    const { leader, standby, leads } = await standbyOf(run, service);
    const woken = new AbortController();
    const undo = run.hook({
      async before(call) {
        if (call.service !== service || !call.isWrite) return;
        undo();
        leader.daemon.signal("SIGSTOP");
        await untilAborted(woken.signal);
      },
    });
    await pause(500);
    undo();
    leader.daemon.signal("SIGSTOP");
    await waitFor("the standby to take over", leads).finally(async () => {
      await pause(dice.between(0, 3000));
      woken.abort();
      leader.daemon.signal("SIGCONT");
    });
    await pause(LEASE_SECONDS * 300);
    run.rig.promote(standby, service);
    await leader.daemon.stop();
  };

/** With `timed`, for a schedule in which nothing else holds the standby up. */
export const terminated =
  (service: ServiceName, timed = false): Fault =>
  async (run) => {
    const { leader, standby, leads } = await standbyOf(run, service);
    await waitFor("a leader", async () => (await run.rig.leads(leader, service)) || leads());
    run.rig.promote(standby, service);
    const began = performance.now();
    const stopped = leader.daemon.stop();
    await waitFor("the standby to take over", leads);
    const took = performance.now() - began;
    await stopped;
    if (timed && took > TAKEOVER_MS) throw new Error(`the standby of ${service} took ${Math.round(took)} ms`);
    if (timed && leader.daemon.exitCode !== 0) throw new Error(`${service} exited with ${leader.daemon.exitCode}`);
  };

/** Only the leader loses NATS, and for good. */
export const cutOff =
  (service: ServiceName): Fault =>
  async (run) => {
    const { rig } = run;
    const link = rig.links[service];
    rig.links[service] = await proxyNats(rig.sandbox);
    const { leader, standby, leads } = await standbyOf(run, service);
    link.close();
    await waitFor("the standby to take over", leads);
    rig.promote(standby, service);
    await leader.daemon.stop();
  };

/** A new leader looks at every object again, and must find nothing to write. */
export const restartedWhenSettled: Fault = async (run, _, storiesEnded) => {
  await untilAborted(storiesEnded);
  // After a burst of records the gc service rests for seconds, and what it has yet to write would fall to its successor.
  await run.settle(12_000);
  const before = run.writes.length;
  await Promise.all(SERVICES.map((service) => run.rig.crash(service)));
  await run.settle();
  const call = run.writes[before];
  if (call)
    throw new Error(
      `on a settled cluster, ${call.service} sent ${call.method} ${call.path} ${call.body.slice(0, 600)}`,
    );
};
