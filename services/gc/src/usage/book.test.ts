import { type EventData, type EventType, toEvent } from "@remuda/core/events";
import { type KubeObject, timestamp } from "@remuda/core/resources";
import { expect, test } from "vitest";
import { Book } from "./book.ts";
import type { Holding } from "./holdings.ts";
import { Missed, type Present } from "./missed.ts";

const payer = { kind: "TrainJob", name: "t", user: "ada" };
const holding = (more: Partial<Holding> = {}): Holding => ({
  holder: "c",
  gpus: 1,
  model: "H100",
  payer,
  isCertain: true,
  since: 10_000,
  ...more,
});
const seconds = (time: string | undefined) => time && Date.parse(time) / 1000;
const spans = (book: Book) => book.periods.map(({ gpus, from, until }) => [gpus, seconds(from), seconds(until)]);

function observed(...steps: [second: number, ...holdings: Holding[]][]) {
  const book = new Book();
  for (const [second, ...holdings] of steps) book.observe(holdings, second * 1000, (second - 30) * 1000);
  return book;
}

test("a period runs from the admission, and a change of size ends it and begins the next", () => {
  expect(spans(observed([12, holding()], [20, holding(), holding({ gpus: 0.5 })], [25]))).toEqual([
    [1, 10, 20],
    [1.5, 20, 25],
  ]);
});

test("seeing the same again calls for no write", () => {
  const book = observed([12, holding()]);
  book.pages[0]?.unwritten.clear();
  book.observe([holding()], 99_000, 0);
  expect([spans(book), book.pages[0]?.unwritten.size]).toEqual([[[1, 10, undefined]], 0]);
});

test("a holder that comes back does not pay again for the time since its admission", () => {
  expect(spans(observed([12, holding()], [15], [18, holding()]))).toEqual([
    [1, 10, 15],
    [1, 18, undefined],
  ]);
});

test("a label that is edited counts from then on, and a deleted workload keeps its payer", () => {
  const relabelled = holding({ payer: { ...payer, labels: { centre: "7" } } });
  const orphaned = holding({ payer: { kind: "RayCluster", name: "r" }, isCertain: false });
  const { periods } = observed([12, holding()], [20, relabelled], [30, orphaned], [40]);
  expect(periods.map(({ user, labels, until }) => [user, labels, seconds(until)])).toEqual([
    ["ada", undefined, 20],
    ["ada", { centre: "7" }, 40],
  ]);
});

test("a full page is followed by another, and is let go only once it is written and has ended", () => {
  const book = observed([12, ...Array.from({ length: 1000 }, (_, i) => holding({ holder: `c${i}` }))], [20]);
  const numbers = () => book.pages.map(({ number }) => number);
  book.forget(99_000);
  expect([numbers(), book.periods.length]).toEqual([[1, 2], 1000]);
  for (const page of book.pages) page.unwritten.clear();
  book.forget(99_000);
  expect(numbers()).toEqual([2]);
});

type Step = [second: number, type: EventType, data?: Partial<EventData>];

/** The periods after an outage that ends at 100 s, of a claim that was recorded as holding since 10 s. */
function afterOutage(steps: Step[], present: Partial<Present> = {}) {
  const book = observed([12, holding()]);
  const missed = new Missed(5000);
  for (const [second, type, data] of steps) {
    const claim = { kind: "GpuClaim", namespace: "n", name: "c", uid: "c", owner: { ...payer, uid: "t" }, gpus: 1 };
    missed.add(
      toEvent({
        id: `${second}${type}`,
        service: "watcher",
        time: timestamp(new Date(second * 1000)),
        data: { ...claim, ...data, type },
      }),
    );
  }
  missed.settle("n", book, { holders: new Set(), workload: () => undefined, now: 100_000, ...present });
  return spans(book);
}

test("after an outage, the events say when a period ended and which were missed, and none counts twice", () => {
  const steps: Step[] = [
    [10, "admitted"],
    [30, "released"],
    [40, "admitted", { gpus: 2 }],
    [50, "released"],
  ];
  expect(afterOutage(steps)).toEqual([
    [1, 10, 30],
    [2, 40, 50],
  ]);
  expect(afterOutage(steps.slice(0, 1), { holders: new Set(["c"]) })).toEqual([[1, 10, undefined]]);
});

test("with the events lost too, a period ends when its workload stopped, or else now", () => {
  const finished = { payer, status: { lifecycle: { phase: "Succeeded", since: timestamp(new Date(60_000)) } } };
  expect(afterOutage([], { workload: () => finished as unknown as KubeObject & typeof finished })).toEqual([
    [1, 10, 60],
  ]);
  expect(afterOutage([])).toEqual([[1, 10, 100]]);
});

test("a failure makes the work of its attempt lost, and neither an earlier attempt's nor its idle time", () => {
  const [working, idle] = [holding({ activity: "working" }), holding({ activity: "idle" })];
  const book = observed([12, working], [20], [30, working], [40, idle], [50, working]);
  book.lose({ kind: "TrainJob", name: "t", since: timestamp(new Date(31_000)) }, 60_000);
  expect(book.periods.map(({ activity, until }) => [activity, seconds(until)])).toEqual([
    ["working", 20],
    ["lost", 40],
    ["idle", 50],
    ["lost", 60],
  ]);
});
