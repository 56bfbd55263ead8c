import { describe, expect, test } from "vitest";
import { World } from "../world.fixture.ts";
import { estimateStarts } from "./estimates/estimates.ts";

const HOUR = 3600;

function after(w: World, seconds: number) {
  w.now += 1000 * seconds;
  return w;
}

const start = (w: World, name: string, gpus: number, maxRunSeconds?: number) => {
  expect(w.submit(name, { gpus }).terms(name, { maxRunSeconds }).cycle().admitted).toEqual([name]);
  return w;
};

describe("a time limit", () => {
  test("is the shorter of the queue's and the workload's, and counts from admission", () => {
    const w = new World().queue("q", { maxRunSeconds: 100 }).submit("long").terms("long", { maxRunSeconds: 999 });
    after(w.submit("short").terms("short", { maxRunSeconds: 10 }), 500)
      .node("n", 2)
      .cycle();
    expect(after(w, 9).cycle().evicted).toEqual([]);
    expect([w.wakeAt - w.now, after(w, 2).cycle().evicted]).toEqual([2000, ["short"]]);
    after(w, 79).cycle();
    expect(after(w, 11).cycle().evicted).toEqual(["long"]);
  });

  test("that is set after it has passed still gives the whole notice", () => {
    const w = after(new World().node("n", 1).queue("q").run("old"), 10 * HOUR).queue("q", { maxRunSeconds: HOUR });
    expect([w.cycle().evicted, w.wakeAt - w.now]).toEqual([[], 300_000]);
    expect(after(w, 300).cycle().evicted).toEqual(["old"]);
  });

  test("ends a workload for good, unless it asks to be queued again, behind the others", () => {
    const w = new World()
      .node("n", 2)
      .queue("q", { maxRunSeconds: 100 })
      .run("fails")
      .run("again")
      .terms("again", { requeues: true });
    w.submit("waits", { gpus: 2 });
    after(w, 90).cycle();
    after(w, 20).converge();
    expect(["fails", "again", "waits"].map((name) => w.phase(name))).toEqual(["Queued", "Queued", "Admitted"]);
    const cycle = w.finish("waits").cycle();
    expect([cycle.admitted, cycle.reason("fails")]).toEqual([["again"], "TimeLimitExceeded"]);
  });
});

test("a gang is not preempted within minRunSeconds, and no other borrower is let in meanwhile", () => {
  const w = new World()
    .node("n", 4)
    .queue("q", { minRunSeconds: 600 })
    .queue("owner", { guaranteed: 4 })
    .run("young", { gpus: 2 });
  const cycle = w.submit("owner/rightful", { gpus: 4 }).submit("another", { gpus: 2 }).cycle();
  expect([cycle.evicted, cycle.admitted, cycle.reason("rightful")]).toEqual([[], [], "WaitingForMinRun"]);
  w.now = w.wakeAt;
  expect(w.cycle().evicted).toEqual(["young"]);
});

describe("nodes that are held for a large gang", () => {
  const held = (runningLimit: number | undefined) =>
    after(start(new World().node("n", 8).queue("q"), "runs", 4, runningLimit).submit("large", { gpus: 8 }), 700);
  const admits = (w: World, maxRunSeconds?: number) =>
    w.submit("small").terms("small", { maxRunSeconds }).cycle().admitted;

  test("are lent to a job that must end first, and to no other", () => {
    expect(admits(held(10 * HOUR), 9 * HOUR)).toEqual(["small"]);
    expect([admits(held(10 * HOUR), 10 * HOUR), admits(held(10 * HOUR)), admits(held(undefined), HOUR)]).toEqual([
      [],
      [],
      [],
    ]);
  });

  test("come back in time, although that job's limit is raised", () => {
    const w = held(10 * HOUR);
    admits(w, HOUR);
    expect(after(w.terms("small", undefined), HOUR + 1).cycle().evicted).toEqual(["small"]);
  });

  test("are those that come free first", () => {
    const w = start(start(new World().node("a", 4).node("b", 4).queue("q"), "week", 3, 168 * HOUR), "hour", 3, HOUR);
    after(w.submit("large", { gpus: 4 }), 700);
    admits(w);
    expect(w.nodesOf("small")).toEqual(w.nodesOf("week"));
  });
});

describe("an estimated start", () => {
  function hoursUntil(w: World) {
    const cycle = w.cycle();
    const reasonOf = ({ claim: { metadata } }: { claim: { metadata: { name: string } } }) => ({
      reason: cycle.reason(metadata.name)!,
      message: cycle.message(metadata.name)!,
    });
    const estimates = [...estimateStarts(w.snapshot(), w.memory.history, reasonOf)];
    return estimates.map(([, { startsAt, unknown }]) => unknown ?? Math.round((startsAt - w.now) / 3_600_000));
  }
  const queued = (w: World) =>
    w
      .submit("second", { gpus: 4 })
      .terms("second", { maxRunSeconds: 4 * HOUR })
      .submit("third", { gpus: 4 });

  test("follows the limits of what runs and of what is ahead, on the nodes or in the quota", () => {
    expect(hoursUntil(queued(start(new World().node("n", 4).queue("q"), "first", 4, 8 * HOUR)))).toEqual([8, 12]);
    expect(hoursUntil(queued(start(new World().node("n", 16).queue("q", { limit: 4 }), "first", 4, 8 * HOUR)))).toEqual(
      [8, 12],
    );
  });

  test("goes by how much of their limits such jobs have used", () => {
    const w = new World().node("n", 4).queue("q");
    for (const name of ["a", "b", "c"]) {
      start(w, name, 4, 8 * HOUR).cycle();
      after(w, 2 * HOUR)
        .finish(name)
        .cycle();
    }
    expect(hoursUntil(queued(start(w, "first", 4, 8 * HOUR)))).toEqual([2, 3]);
  });

  test("says when it cannot know", () => {
    const w = start(new World().node("n", 4).queue("q"), "first", 4).submit("second").submit("huge", { gpus: 9 });
    expect(hoursUntil(w)).toEqual([expect.stringContaining("no time limit"), expect.stringContaining("would not fit")]);
  });
});
