import { type ServiceName, waitFor } from "@remuda/sandbox";
import type { Operator } from "../arena.ts";

/** NATS, the watcher and the services named, at their defaults. */
export function remuda(...names: ServiceName[]): Operator {
  return {
    name: "Remuda",
    async start(arena) {
      const { sandbox } = arena;
      const services = await Promise.all(["watcher" as const, ...names].map((name) => sandbox.startService(name)));
      for (const { name, daemon } of services)
        await waitFor(`${name} to reconcile`, () => daemon.log().includes('"reconciling"'));
      arena.services = services;
      return [sandbox.nats.servers[0]!.daemon, ...services.map(({ daemon }) => daemon)];
    },
  };
}

/** NATS, and all five services in one process. */
export const remudaServe: Operator = {
  name: "remuda serve",
  async start({ sandbox }) {
    const serve = await sandbox.startTogether();
    await serve.ready();
    return [sandbox.nats.servers[0]!.daemon, serve.daemon];
  },
};
