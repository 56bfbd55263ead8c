import { cpSync, rmSync } from "node:fs";
import { pause } from "@remuda/core/kube";
import { type NatsServer, SERVICES, waitFor } from "@remuda/sandbox";
import type { Dice } from "../rig/dice.ts";
import type { Fault } from "../schedule.ts";

async function whileDown(server: NatsServer, ms: number, meddle: () => void = () => undefined) {
  await server.daemon.kill();
  meddle();
  await pause(ms);
  server.daemon.start();
  await server.ready();
}

const outage = (dice: Dice) => dice.between(0, 2000);

export const natsRestarted: Fault = ({ rig }, dice) => whileDown(rig.sandbox.nats.servers[0]!, outage(dice));

export const natsEmptied: Fault = (run, dice) => {
  const server = run.rig.sandbox.nats.servers[0]!;
  run.storeLost = true;
  return whileDown(server, outage(dice), () => rmSync(server.store, { recursive: true }));
};

export const natsFromOlderCopy: Fault = async (run, dice) => {
  const server = run.rig.sandbox.nats.servers[0]!;
  const copy = `${server.store}.copy`;
  run.storeLost = true;
  await whileDown(server, 0, () => cpSync(server.store, copy, { recursive: true }));
  await pause(dice.between(1500, 4000));
  await whileDown(server, outage(dice), () => {
    rmSync(server.store, { recursive: true });
    cpSync(copy, server.store, { recursive: true });
    rmSync(copy, { recursive: true });
  });
};

export const natsFull: Fault = async ({ rig: { events } }, dice) => {
  await events.streams.streams.add({ name: "BALLAST", subjects: ["ballast"] });
  const fits = (bytes: number) =>
    events.jetstream.publish("ballast", new Uint8Array(bytes)).then(
      () => true,
      () => false,
    );
  for (const bytes of [2 ** 19, 2 ** 14, 2 ** 9]) for (let i = 0; i < 100 && (await fits(bytes)); i++);
  const full = !(await fits(2 ** 14));
  await pause(dice.between(500, 3000));
  await waitFor("room to be made", () => events.streams.streams.delete("BALLAST"));
  return full;
};

export const natsNodeLost: Fault = ({ rig }, dice) =>
  whileDown(dice.pick(rig.sandbox.nats.servers), dice.between(2000, 12_000));

/** One server hears nothing of the other two, and its clients stay with it. */
export const natsPartitioned: Fault = async (run, dice) => {
  const { routes, sandbox } = run.rig;
  const ms = dice.between(3000, 15_000);
  run.lateSeconds += ms / 1000;
  const hadRoutes = routes.isolate(dice.pick(sandbox.nats.servers).daemon.name);
  await pause(ms);
  routes.heal();
  return hadRoutes;
};

export const natsConnectionCut: Fault = async ({ rig }, dice) => rig.links[dice.pick(SERVICES)].cut();
