import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import type { Sandbox } from "@remuda/sandbox";
import { Valve } from "./valve.ts";

/** Stands between one service and the real NATS servers. Its valve delays all that the service hears. */
export async function proxyNats({ nats, workspace }: Sandbox) {
  const valve = new Valve();
  const sockets = new Set<Socket>();
  const cut = () => sockets.forEach((socket) => socket.destroy());

  const servers: Server[] = [];
  const close = () => {
    for (const server of servers) server.close();
    cut();
  };
  workspace.defer(close);

  const urls = nats.servers.map(async ({ port }) => {
    const server = createServer({ noDelay: true }, (client) => {
      const upstream = connect({ host: "127.0.0.1", port, noDelay: true });
      sockets.add(client);
      client
        .on("error", () => undefined)
        .on("close", () => sockets.delete(client) && upstream.destroy())
        .pipe(upstream);
      upstream.on("error", () => undefined).on("close", () => valve.pass(() => client.destroy()));
      upstream.on("data", (chunk) => valve.pass(() => client.write(chunk)));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    servers.push(server);
    return `nats://127.0.0.1:${(server.address() as AddressInfo).port}`;
  });
  return { url: (await Promise.all(urls)).join(","), valve, cut, close };
}

export type NatsProxy = Awaited<ReturnType<typeof proxyNats>>;
