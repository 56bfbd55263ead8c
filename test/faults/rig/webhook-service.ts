import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import type { Sandbox } from "@remuda/sandbox";

/** A stand-in for the webhook's Service. It leads each connection to the newest process that takes it. */
export async function serveWebhook({ workspace }: Sandbox, port: number) {
  const endpoints: number[] = [];
  const sockets = new Set<Socket>();

  async function carry(client: Socket) {
    sockets.add(client);
    client.on("error", () => undefined).on("close", () => sockets.delete(client));
    for (const endpoint of endpoints.toReversed()) {
      const upstream = connect({ host: "127.0.0.1", port: endpoint, noDelay: true });
      if (!(await once(upstream, "connect").catch(() => undefined))) continue;
      upstream.on("error", () => undefined).on("close", () => client.destroy());
      client.on("close", () => upstream.destroy());
      return void client.pipe(upstream).pipe(client);
    }
    client.destroy();
  }

  const server = createServer({ noDelay: true }, (client) => void carry(client));
  await once(server.listen(port, "127.0.0.1"), "listening");
  workspace.defer(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return endpoints;
}
