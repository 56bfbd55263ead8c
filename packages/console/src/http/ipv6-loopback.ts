import { once } from "node:events";
import type { Server as HttpServer } from "node:http";
import { createServer } from "node:net";

/**
 * Serves the same port on `::1`, which a browser tries first for `*.localhost`. Another user of the machine who
 * listened there would be told the secret name of a Ray dashboard.
 */
export async function alsoOnIpv6Loopback(server: HttpServer, port: number): Promise<void> {
  const twin = createServer((socket) => server.emit("connection", socket));
  server.on("close", () => twin.close());
  await once(twin.listen(port, "::1"), "listening").catch((error: NodeJS.ErrnoException) => {
    // Any other error means a machine without IPv6.
    if (error.code !== "EADDRINUSE") return;
    server.close();
    throw error;
  });
}
