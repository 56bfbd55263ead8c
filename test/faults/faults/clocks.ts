import { pause, untilAborted } from "@remuda/core/kube";
import type { GpuClaim } from "@remuda/core/resources";
import { SERVICES, type ServiceName } from "@remuda/sandbox";
import type { Run } from "../rig/run.ts";
import type { Fault } from "../schedule.ts";

const [MINUTE, HOUR] = [60_000, 3_600_000];

/** The clocks stay off until `meanwhile` has ended, and the ledger and the queues' figures are right. */
async function withClocks(run: Run, services: readonly ServiceName[], ms: number, meanwhile: () => Promise<unknown>) {
  run.lateSeconds = Infinity;
  for (const service of services) run.rig.clocks[service].setOffset(ms);
  await meanwhile();
  await run.settle();
  await run.checkLedger();
  for (const service of services) run.rig.clocks[service].setOffset(0);
}

export const clockSetBack: Fault = (run, _, storiesEnded) =>
  withClocks(run, ["gpu"], -HOUR, () => untilAborted(storiesEnded));

/**
 * One service's clock is a minute ahead from some point on. That is less than any timeout that a story is under but a
 * victim's time to stop, so the jump waits until no pod is being evicted.
 */
export const clockJumpsAhead: Fault = async (run, dice, storiesEnded) => {
  const isEvicting = ({ status }: GpuClaim) =>
    status?.lifecycle?.phase === "Evicting" || status?.members?.some(({ evicted }) => evicted);
  while (!storiesEnded.aborted && run.rig.seen.gpu.gpuClaim.cache.list().some(isEvicting)) await pause(25);
  await withClocks(run, [dice.pick(SERVICES)], MINUTE, () => untilAborted(storiesEnded));
};

/** As when a virtual machine wakes. Every timeout is over at once, and what runs must not be touched. */
export const clocksJumpADay: Fault = async (run, _, storiesEnded) => {
  await untilAborted(storiesEnded);
  await run.settle();
  await withClocks(run, SERVICES, 24 * HOUR, () => pause(3000));
};
