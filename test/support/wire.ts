import type { AddressInfo, Socket } from "node:net";
import { dial, relay } from "@remuda/sandbox";
import { onTestFinished } from "vitest";

/** Another way to a loopback port, which a test can cut and mend. */
export async function wireTo(port: number) {
  const sockets = new Set<Socket>();
  let isCut = false;
  const server = await relay({ host: "127.0.0.1", port: 0 }, () =>
    isCut ? Promise.reject(new Error("cut")) : dial({ host: "127.0.0.1", port }),
  );
  server.on("connection", (socket) => sockets.add(socket));
  function cut() {
    isCut = true;
    for (const socket of sockets) socket.destroy();
  }
  onTestFinished(() => {
    cut();
    server.close();
  });
  return { port: (server.address() as AddressInfo).port, cut, mend: () => void (isCut = false) };
}
