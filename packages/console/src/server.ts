import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { messageOf } from "@remuda/core/resources";
import { WebSocketServer } from "ws";
import { whyForeign } from "./access/origins.ts";
import { SignIn } from "./access/sign-in.ts";
import { createApp } from "./http/app.ts";
import { Connection } from "./http/connection.ts";
import { alsoOnIpv6Loopback } from "./http/ipv6-loopback.ts";
import { RayDashboards } from "./http/ray-dashboards.ts";
import { WatchingKube } from "./live/watching-kube.ts";
import type { ConsoleOptions } from "./options.ts";
import { overview } from "./views/overview.ts";

export interface RunningConsole {
  /** The address to open. In the local mode it holds the token, after a `#` so that no request or log has it. */
  link: string;
  close(): Promise<void>;
}

export async function startConsole(options: ConsoleOptions): Promise<RunningConsole> {
  const { kube, port = 0, address = "127.0.0.1" } = options;
  const url = options.url ? new URL(options.url) : undefined;
  const isLocal = options.signIn.mode === "local";
  const signIn = new SignIn(kube, options.signIn);
  const dashboards = isLocal ? new RayDashboards(kube) : undefined;
  const serveApp = getRequestListener(createApp(options, signIn, dashboards).fetch, { overrideGlobalObjects: false });
  const sockets = new WebSocketServer({ noServer: true, maxPayload: 2 ** 16 });

  const server = createServer((request, response) => {
    if (dashboards?.serve(request, response)) return;
    // A kubelet's probe names the pod's address as its Host.
    if (!isLocal && request.url === "/healthz") return void response.end("ok\n");
    const why = whyForeign(request.headers, url);
    if (why)
      response.writeHead(403, { "content-type": "text/plain", "x-content-type-options": "nosniff" }).end(`${why}\n`);
    else void serveApp(request, response);
  });
  server.on("upgrade", (request, socket, head) => {
    socket.on("error", () => socket.destroy());
    if (request.url !== "/api/live" || whyForeign(request.headers, url)) socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    else sockets.handleUpgrade(request, socket, head, (opened) => new Connection(opened, request, signIn, options));
  });
  // A server that listens on a port has this kind of address.
  const boundPort = (): number => (server.address() as AddressInfo).port;
  try {
    await once(server.listen(port, address === "all" ? undefined : address), "listening");
    if (isLocal) await alsoOnIpv6Loopback(server, boundPort());
  } catch (cause) {
    throw new Error(`cannot listen on port ${port}: ${messageOf(cause)}; choose another --port`, { cause });
  }
  if (isLocal) void openWatches(signIn, options);

  const origin = url?.origin ?? `http://127.0.0.1:${boundPort()}`;
  return {
    link: isLocal ? `${origin}/#token=${signIn.localToken}` : `${origin}/`,
    async close() {
      signIn.close();
      for (const socket of sockets.clients) socket.terminate();
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}

/** A large cluster takes seconds to list, and that can begin before the link is opened. The page reports any failure. */
async function openWatches(signIn: SignIn, options: ConsoleOptions): Promise<void> {
  const viewer = await signIn.viewerOf({}, signIn.localToken);
  const kube = new WatchingKube(viewer.kube, viewer.lists, () => undefined);
  await overview.read({ kube, viewer, options }, {}).catch(() => undefined);
}
