import type { Factory } from "@remuda/core/controller";
import { isConflict, isNotFound } from "@remuda/core/kube";
import { type GpuDevice, type Hold, sameJson } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { deviceStatus } from "../inventory/device-status.ts";
import type { SurveyedCard } from "../inventory/survey.ts";
import { hasRoom, load, UNLOADED } from "../placement/host.ts";
import { Fleet, nodeOf } from "./fleet.ts";

/** The holds that a card should have, given those it has. Undefined means that the change cannot be made. */
type Change = (holds: readonly Hold[], card: SurveyedCard | undefined) => readonly Hold[] | undefined;

const MOST_TRIES = 4;

function fitTogether(holds: readonly Hold[], reported: SurveyedCard): boolean {
  const card = { ...reported, ...UNLOADED };
  for (const stranger of reported.strangers) load(card, stranger);
  return holds.every((hold) => {
    const fits = hasRoom(card, hold.memoryMiB, hold.cores);
    load(card, hold);
    return fits;
  });
}

/**
 * The one writer of GPUDevice status. Each write is checked against the version that it replaces, and that is what
 * keeps a card from being booked twice, whoever else believes that it leads.
 */
@injectable()
export class Devices {
  private readonly writing = new Map<string, Promise<unknown>>();

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(Fleet) private readonly fleet: Fleet,
  ) {}

  /** False if the card no longer has room for them all. */
  hold(name: string, added: readonly Hold[]): Promise<boolean> {
    return this.update(name, (holds, card) => {
      const after = [...holds.filter(({ member }) => !added.some((hold) => hold.member === member)), ...added];
      return card?.healthy && fitTogether(after, card) ? after : undefined;
    });
  }

  async release(name: string, members: ReadonlySet<string>): Promise<void> {
    await this.update(name, (holds) => holds.filter(({ member }) => !members.has(member)));
  }

  /** Brings a device's status up to date. Writes to one device take turns, so that this process never races itself. */
  update(name: string, change: Change = (holds) => holds): Promise<boolean> {
    const write = (): Promise<boolean> => this.write(name, change);
    const turn = (this.writing.get(name)?.then(write, write) ?? write()).finally(() => {
      if (this.writing.get(name) === turn) this.writing.delete(name);
    });
    this.writing.set(name, turn);
    return turn;
  }

  private async write(name: string, change: Change): Promise<boolean> {
    const { cache, client } = this.factory.gpu.gpuDevice;
    for (let tries = 1; ; tries++) {
      const device = cache.get({ name });
      const status = device && this.statusAfter(device, change);
      if (!device || !status) return false;
      try {
        if (!sameJson(device.status, status)) await client.updateStatus(device, status);
        return true;
      } catch (error) {
        if (isNotFound(error)) return false;
        if (!isConflict(error) || tries === MOST_TRIES) throw error;
      }
    }
  }

  private statusAfter(device: GpuDevice, change: Change): GpuDevice["status"] {
    const node = this.factory.core.node.cache.get({ name: nodeOf(device) });
    if (!node) return undefined;
    const survey = this.fleet.surveyOf(node);
    const card = survey.cards?.find(({ name }) => name === device.metadata.name);
    const holds = change(device.status?.holds ?? [], card);
    return holds && deviceStatus(device.status, { node, survey, card, holds }, new Date());
  }
}
