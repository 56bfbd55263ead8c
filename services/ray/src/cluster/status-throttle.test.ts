import { expect, test } from "vitest";
import { StatusThrottle } from "./status-throttle.ts";

test("progress waits 3 s, then for its turn among all clusters, and never more than 30 s", () => {
  const pacing = new StatusThrottle();
  const [a, b, c, d] = [{}, {}, {}, {}];
  expect([a, b, c, d].map((status) => pacing.wait(status, 0))).toEqual([3000, 3000, 3000, 3000]);
  expect(pacing.wait(a, 3000)).toBe(0);
  expect(pacing.wait(b, 3100)).toBeGreaterThan(0);
  expect(pacing.wait(b, 3600)).toBe(0);
  expect([pacing.wait(c, 30_000), pacing.wait(d, 30_001)]).toEqual([0, 0]);
});
