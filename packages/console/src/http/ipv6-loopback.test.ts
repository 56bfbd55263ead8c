import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { networkInterfaces } from "node:os";
import { expect, onTestFinished, test } from "vitest";
import { alsoOnIpv6Loopback } from "./ipv6-loopback.ts";

const hasIpv6 = Object.values(networkInterfaces())
  .flat()
  .some((each) => each?.address === "::1");

async function listening(host: string) {
  const server = createServer((_, response) => response.end("ours")).listen(0, host);
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  return { server, port: (server.address() as AddressInfo).port };
}

test.runIf(hasIpv6)("the port is ours on ::1 too, or is refused", async () => {
  const { server, port } = await listening("127.0.0.1");
  await alsoOnIpv6Loopback(server, port);
  expect(await (await fetch(`http://[::1]:${port}`)).text()).toBe("ours");

  const [ours, other] = [await listening("127.0.0.1"), await listening("::1")];
  await expect(alsoOnIpv6Loopback(ours.server, other.port)).rejects.toThrow("EADDRINUSE");
});
