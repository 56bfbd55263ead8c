import { once } from "node:events";
import { createServer as createHttpServer, request } from "node:http";
import { connect, createServer, type ListenOptions, type NetConnectOpts, type Server, type Socket } from "node:net";
import type { Duplex } from "node:stream";

export type Dial = (host: string, port: number) => Promise<Duplex>;

export async function dial(target: NetConnectOpts): Promise<Socket> {
  const socket = connect({ ...target, noDelay: true });
  await once(socket, "connect");
  return socket;
}

function join(a: Duplex, b: Duplex): void {
  const carry = (from: Duplex, to: Duplex): void => {
    from.pipe(to);
    from.on("error", () => to.destroy()).on("close", () => to.end(() => to.destroy()));
  };
  carry(a, b);
  carry(b, a);
}

/** Listens at one place, and carries each connection to wherever `open` leads. */
export async function relay(at: ListenOptions, open: () => Promise<Duplex>): Promise<Server> {
  const server = createServer({ noDelay: true }, (client) => {
    client.on("error", () => undefined);
    open().then(
      (upstream) => (client.destroyed ? upstream.destroy() : join(client, upstream)),
      () => client.destroy(),
    );
  });
  await once(server.listen(at), "listening");
  return server;
}

/** An HTTP CONNECT proxy on a Unix socket. */
export async function serveTunnels(path: string, open: Dial): Promise<Server> {
  const server = createHttpServer().on("connect", ({ url = "" }, client) => {
    const colon = url.lastIndexOf(":");
    client.on("error", () => undefined);
    open(url.slice(0, colon), Number(url.slice(colon + 1))).then(
      (upstream) => {
        client.write("HTTP/1.1 200 OK\r\n\r\n");
        join(client, upstream);
      },
      () => client.end("HTTP/1.1 502 Connection refused\r\n\r\n"),
    );
  });
  await once(server.listen(path), "listening");
  return server;
}

export function openTunnel(socketPath: string, host: string, port: number): Promise<Duplex> {
  return new Promise((resolve, reject) => {
    request({ socketPath, method: "CONNECT", path: `${host}:${port}` })
      .on("connect", ({ statusCode }, socket, head) => {
        if (statusCode !== 200) {
          socket.destroy();
          return reject(new Error(`${host}:${port} refused the connection`));
        }
        if (head.length > 0) socket.unshift(head);
        resolve(socket);
      })
      .on("error", reject)
      .end();
  });
}
