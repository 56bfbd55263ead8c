import { freePort, projectFile, SERVICES, waitFor } from "@remuda/sandbox";
import { expect, test } from "vitest";
import { launch } from "../../support/command.ts";

const start = (service: string, env: Record<string, string>) =>
  launch([process.execPath, projectFile("services", service, "dist/main.js")], env);

test.for(SERVICES)("a bad setting stops %s with a JSON line that names it", async (service) => {
  const { code, stdout } = await start(service, { NATS_URL: "nats://127.0.0.1:1", LEASE_SECONDS: "soon" }).ended;
  expect([code, JSON.parse(stdout)]).toMatchObject([
    2,
    { level: "error", service, msg: expect.stringMatching(/^LEASE_SECONDS: /) },
  ]);
});

test("without KUBECONFIG, a service does not turn to the user's own", async () => {
  const { code, stdout } = await start("gc", { NATS_URL: "nats://127.0.0.1:1" }).ended;
  expect([code, JSON.parse(stdout).msg]).toEqual([2, expect.stringMatching(/^KUBECONFIG: not set/)]);
});

test("a service that waits for NATS is healthy and not ready, and stops cleanly", async () => {
  const [http, nowhere] = [await freePort(), await freePort()];
  const { child, ended } = start("gc", {
    NATS_URL: `nats://127.0.0.1:${nowhere}`,
    KUBERNETES_SERVICE_HOST: "127.0.0.1",
    KUBERNETES_SERVICE_PORT: String(nowhere),
    HTTP_HOST: "127.0.0.1",
    HTTP_PORT: String(http),
  });
  await waitFor("health", async () => (await fetch(`http://127.0.0.1:${http}/healthz`)).ok);
  const readiness = await fetch(`http://127.0.0.1:${http}/readyz`);
  expect([readiness.status, await readiness.text()]).toEqual([503, "waiting for NATS\n"]);
  child.kill("SIGTERM");
  expect((await ended).code).toBe(0);
});
