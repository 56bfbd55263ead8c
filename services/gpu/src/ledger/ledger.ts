import type { Factory } from "@remuda/core/controller";
import { inParallel } from "@remuda/core/kube";
import type { ClaimStatus, GpuClaim, GpuQueue, Hold, Reservation } from "@remuda/core/resources";
import { groupBy } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { DeviceWriter } from "./device-writer.ts";
import { QueueWriter } from "./queue-writer.ts";
import { Sweep } from "./sweep.ts";

const WIDTH = 16;

/** The three writes of one admission: the quota, the holds, and the claim's status, which is the commit. */
export interface Entry {
  claim: GpuClaim;
  queue: string | undefined;
  reservation: Reservation;
  holds: { device: string; hold: Hold }[];
  status: ClaimStatus;
}

/** Writes admissions. Each is committed whole or leaves only what the sweep takes back. */
@injectable()
export class Ledger {
  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(DeviceWriter) private readonly devices: DeviceWriter,
    @inject(QueueWriter) private readonly quotas: QueueWriter,
    @inject(Sweep) private readonly sweep: Sweep,
  ) {}

  /** `queues` are those that the decision was made from. Gives the entries that failed, with why. */
  async enter(entries: readonly Entry[], queues: readonly GpuQueue[]): Promise<Map<Entry, unknown>> {
    const failures = new Map<Entry, unknown>();
    const onBehalfOf = (affected: Iterable<Entry>, write: Promise<unknown>): Promise<unknown> =>
      write.catch((error: unknown) => {
        for (const entry of affected) failures.set(entry, error);
      });

    const reserving = queues.map((queue) => {
      const own = entries.filter((entry) => entry.queue === queue.metadata.name && entry.reservation.gpus > 0);
      return own.length > 0 ? onBehalfOf(own, this.reserve(queue, own)) : Promise.resolve();
    });
    const holds = entries.flatMap((entry) => entry.holds.map((each) => ({ ...each, entry })));
    const byDevice = groupBy(holds, ({ device }) => device);
    const holding = inParallel(byDevice, WIDTH, ([device, own]) => {
      const affected = own.map(({ entry }) => entry);
      return onBehalfOf(affected, this.hold(device, own));
    });
    await Promise.all([...reserving, holding]);

    const ready = entries.filter((entry) => !failures.has(entry));
    const { client } = this.factory.gpu.gpuClaim;
    await inParallel(ready, WIDTH, (entry) => onBehalfOf([entry], client.updateStatus(entry.claim, entry.status)));
    // Left for later, a failed attempt's holds would stand in the way of the next one. If this fails too, they are.
    await inParallel(failures.keys(), WIDTH, (entry) => this.undo(entry).catch(() => undefined));
    return failures;
  }

  private async undo({ claim, reservation }: Entry): Promise<void> {
    this.sweep.failed(claim);
    await this.sweep.seal(reservation.claim);
    await this.sweep.sweep(claim.metadata);
  }

  private async reserve(queue: GpuQueue, entries: readonly Entry[]): Promise<void> {
    const reservations: Reservation[] = await this.quotas.outstanding(queue);
    reservations.push(...entries.map(({ reservation }) => reservation));
    await this.quotas.write(queue, { ...queue.status, reservations });
  }

  private async hold(device: string, added: Entry["holds"]): Promise<void> {
    const holds = added.map(({ hold }) => hold);
    if (!(await this.devices.hold(device, holds))) throw new CardTaken(`${device} no longer has room`);
  }
}

/** The card changed between the decision and the write. */
export class CardTaken extends Error {
  override readonly name = "CardTaken";
}
