import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";

/** Stands between the servers of a NATS cluster, and can cut one off from the others while its clients stay with it. */
export class NatsRoutes {
  private isolated: string | undefined;
  private readonly servers: Server[] = [];
  private readonly links = new Set<{ ends: Set<string>; sockets: Socket[] }>();

  /** For `NatsOptions.routeVia`. */
  readonly via = async (port: number) => {
    const server = createServer({ noDelay: true }, (caller) => this.carry(caller, port));
    await once(server.listen(0, "127.0.0.1"), "listening");
    this.servers.push(server);
    return (server.address() as AddressInfo).port;
  };

  /** From now on, what this server and the others send each other is lost. Gives whether it had any route. */
  isolate(name: string) {
    this.isolated = name;
    return [...this.links].some(({ ends }) => ends.has(name));
  }

  heal() {
    for (const { ends, sockets } of this.links)
      if (ends.has(this.isolated ?? "")) for (const socket of sockets) socket.destroy();
    this.isolated = undefined;
  }

  close() {
    for (const server of this.servers) server.close();
    for (const { sockets } of this.links) for (const socket of sockets) socket.destroy();
  }

  private carry(caller: Socket, port: number) {
    const sockets = [caller, connect({ host: "127.0.0.1", port, noDelay: true })];
    const link = { ends: new Set<string>(), sockets };
    this.links.add(link);
    for (const [i, socket] of sockets.entries()) {
      const other = sockets[1 - i]!;
      let name: string | undefined;
      socket.on("error", () => undefined).on("close", () => this.links.delete(link) && other.destroy());
      socket.on("data", (chunk: Buffer) => {
        // Each end names itself in its first INFO.
        name ??= /"server_name":"([^"]+)"/.exec(chunk.toString("latin1"))?.[1];
        if (name) link.ends.add(name);
        if (!link.ends.has(this.isolated ?? "")) other.write(chunk);
      });
    }
  }
}
