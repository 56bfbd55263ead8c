import { setImmediate } from "node:timers/promises";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Kube } from "./api.ts";
import { Credentials } from "./credentials.ts";
import { ApiError } from "./errors.ts";
import { Recorder } from "./recorder.ts";
import { SILENT } from "./retry.ts";
import { Transport } from "./transport.ts";

const metadata = { namespace: "test", name: "broken", uid: "1", resourceVersion: "1", creationTimestamp: "" };
const object = { apiVersion: "v1", kind: "ConfigMap", metadata };

/** A recorder that has just started, and the Event that an earlier process left on the API server. */
function afterRestart() {
  const event = { metadata, count: 5, lastTimestamp: "earlier" };
  const transport = new Transport(Object.create(Credentials.prototype), { name: "test" });
  vi.spyOn(transport, "json").mockImplementation(async ({ method, body }) => {
    if (method === "POST") throw new ApiError(409, "AlreadyExists", "it exists");
    return { ...Object.assign(event, JSON.parse(JSON.stringify(body))) };
  });
  return { event, recorder: new Recorder(new Kube(transport), SILENT) };
}

beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "Date"] }));
afterEach(() => void vi.useRealTimers());

test("after a restart, a warning is kept from expiring and its count goes on from the stored one", async () => {
  const { event, recorder } = afterRestart();
  recorder.warning(object, "Broken", "it is broken");
  await setImmediate();
  expect(event.count).toBe(5);
  expect(event.lastTimestamp).not.toBe("earlier");

  vi.advanceTimersByTime(21 * 60_000);
  recorder.warning(object, "Broken", "it is broken");
  await setImmediate();
  expect(event.count).toBe(6);
});

test("after a restart, a Normal event keeps the time at which it happened", async () => {
  const { event, recorder } = afterRestart();
  recorder.normal(object, "WouldCollect", "a dry run spared it");
  await setImmediate();
  expect(event).toMatchObject({ count: 5, lastTimestamp: "earlier" });
});
