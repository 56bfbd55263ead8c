import fc from "fast-check";
import { expect, test } from "vitest";
import { NOW, secondsAgo } from "../../ray.fixture.ts";
import { ALL, type Move, NONE, nextStep } from "./shares.ts";

const OPTIONS = { gatewayClassName: "class", intervalSeconds: 10, stepSizePercent: 10, maxSurgePercent: 20 };
const READY = { hasConfig: true, serves: true };

test("with any surge, step and turn back, no cluster has more traffic than capacity, and the surge is kept", () => {
  const percent = fc.integer({ min: 1, max: 100 });
  const property = fc.property(percent, percent, fc.array(fc.nat(60), { maxLength: 3 }), (a, b, turns) => {
    const options = { ...OPTIONS, stepSizePercent: Math.min(a, b), maxSurgePercent: Math.max(a, b) };
    let move: Move = { from: ALL, to: NONE };
    for (let step = 0; step < 400; step++) {
      if (turns.includes(step)) move = { from: move.to, to: move.from };
      move = nextStep(move, READY, options, new Date(NOW.getTime() + step * 10_000));
      const { from, to } = move;
      const isSound = from.traffic + to.traffic === 100 && from.traffic <= from.capacity && to.traffic <= to.capacity;
      if (!isSound || from.capacity + to.capacity > 100 + options.maxSurgePercent)
        throw new Error(JSON.stringify(move));
    }
    expect(move).toMatchObject({ from: NONE, to: ALL });
  });
  fc.assert(property);
});

test("traffic waits for the interval and for the applications, and capacity for the config", () => {
  const midway = { from: { capacity: 100, traffic: 90 }, to: { capacity: 20, traffic: 10, movedAt: secondsAgo(4) } };
  expect(nextStep(midway, READY, OPTIONS, NOW)).toEqual({ ...midway, requeueAt: NOW.getTime() + 6000 });
  const later = new Date(NOW.getTime() + 60_000);
  expect(nextStep(midway, { ...READY, serves: false }, OPTIONS, later)).toEqual(midway);
  expect(nextStep({ from: ALL, to: NONE }, { hasConfig: false, serves: false }, OPTIONS, NOW).to).toEqual(NONE);
});

test("a cluster keeps its capacity for five seconds after traffic has left it", () => {
  const movedAt = secondsAgo(1);
  const moved = { from: { capacity: 100, traffic: 80, movedAt }, to: { capacity: 20, traffic: 20, movedAt } };
  expect(nextStep(moved, READY, OPTIONS, NOW)).toEqual({ ...moved, requeueAt: NOW.getTime() + 4000 });
  expect(nextStep(moved, READY, OPTIONS, new Date(NOW.getTime() + 4000)).from.capacity).toBe(80);
});
