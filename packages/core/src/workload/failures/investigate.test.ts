import { expect, test } from "vitest";
import type { Pod } from "../../resources/index.ts";
import { type AttemptEnding, type Findings, investigate } from "./investigate.ts";
import { keptLines } from "./log-tail.ts";
import { symptomOf } from "./symptoms.ts";
import { diagnose } from "./traceback.ts";

const at = (second: number) => new Date(second * 1000).toISOString();
const log = (second: number, ...texts: string[]) =>
  texts.flatMap((text) => text.split("\n")).map((text) => ({ time: at(second), text }));
const raised = (exception: string, prefix = "") =>
  ["Traceback (most recent call last):", '  File "train.py", line 9, in <module>', exception]
    .map((line) => prefix + line)
    .join("\n");
const LAUNCHER = raised("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ");
const LOST_PEER = raised(
  "RuntimeError: [gloo/transport/tcp/pair.cc:544] Connection closed by peer [10.0.0.3]:4242",
  "[rank0]: ",
);

test.for([
  [
    "an exception behind torchrun's own",
    [raised("ValueError: bad", "[rank2]: "), LAUNCHER],
    { traceback: expect.stringMatching(/ValueError: bad$/), secondary: false },
  ],
  ["a lost peer", [LOST_PEER, LAUNCHER], { secondary: true }],
  [
    "a local rank that raised before its neighbour lost it",
    [raised("KeyError: 3", "[rank1]: "), LOST_PEER],
    { traceback: expect.stringMatching(/KeyError: 3$/), secondary: false },
  ],
  [
    "NCCL's watchdog, which leaves no traceback",
    ["Watchdog caught collective operation timeout: WorkNCCL", LAUNCHER],
    { traceback: undefined, secondary: true },
  ],
  ["a full card", [raised("torch.OutOfMemoryError: CUDA out of memory.")], { cause: "OutOfMemory" }],
  ["a broken card", [raised("RuntimeError: CUDA error: uncorrectable ECC error encountered")], { cause: "Hardware" }],
  [
    "a program's own CUDA error",
    [raised("RuntimeError: CUDA error: an illegal memory access was encountered")],
    { cause: undefined, secondary: false },
  ],
] as const)("output tells of %s", ([, texts, expected]) => {
  expect(diagnose(log(1, ...texts))).toMatchObject(expected);
});

test("a traceback that the program outlived is not why it failed", () => {
  expect(diagnose([...log(0, raised("OSError: retrying")), ...log(900, LOST_PEER)]).secondary).toBe(true);
});

test("the lines that are kept are the last, within their size", () => {
  const kept = keptLines(log(1, ...Array.from({ length: 500 }, (_, i) => `${i} ${"é".repeat(5000)}`)));
  expect([Buffer.byteLength(JSON.stringify(kept)) <= 16 * 1024 + 64, kept.at(-1)?.split(" ")[1]]).toEqual([
    true,
    "499",
  ]);
});

interface Rank {
  log?: ReturnType<typeof log>;
  exitedAt?: number;
  reason?: string;
}

function find(ranks: Rank[], more: { earlier?: Findings | undefined; ending?: AttemptEnding; now?: number } = {}) {
  const replicas = ranks.map(({ exitedAt, reason }, rank) => {
    const state = exitedAt ? { terminated: { exitCode: 1, reason, finishedAt: at(exitedAt) } } : { running: {} };
    const pod = {
      metadata: { name: `pod-${rank}`, uid: `uid-${rank}` },
      spec: { nodeName: `n${rank}`, containers: [{ name: "node" }] },
      status: { phase: "Running", containerStatuses: [{ name: "node", ready: false, restartCount: 0, state }] },
    } as Pod;
    return { pod, container: "node", name: `node-${rank}`, rank, restarts: 0 };
  });
  return investigate({
    replicas,
    symptoms: replicas.flatMap(({ pod }) => symptomOf(pod) ?? []),
    earlier: more.earlier,
    ending: more.ending,
    readLog: async ({ metadata }) => ranks[Number(metadata.name.slice(4))]?.log ?? [],
    now: new Date((more.now ?? 20) * 1000),
  });
}

const peer = { log: log(10, LOST_PEER), exitedAt: 11 };

test.for([
  ["exits last", { log: log(9, raised("ValueError: bad")), exitedAt: 14 }, { cause: "Program", exitCode: 1 }],
  ["has yet to exit", { log: log(9, raised("ValueError: bad")) }, { cause: "Program" }],
  ["was killed for its memory, and said nothing", { exitedAt: 12, reason: "OOMKilled" }, { cause: "OutOfMemory" }],
] as const)("the rank that failed first is found although it %s", async ([, rank, expected]) => {
  expect((await find([peer, peer, rank]))?.failure).toMatchObject({ rank: 2, pod: "pod-2", node: "n2", ...expected });
});

test("an earlier finding gives way to the true cause, and rank 0's lines stay beside that one's", async () => {
  const earlier = await find([peer, {}, {}]);
  expect(earlier?.failure).toMatchObject({ rank: 0, secondary: true });
  const later = await find([{ log: peer.log }, {}, { log: log(9, raised("ValueError: bad")), exitedAt: 14 }], {
    earlier,
  });
  expect([later?.failure.rank, later?.logs.map(({ rank }) => rank)]).toEqual([2, [2, 0]]);
});

test("an interruption outranks the exits that it caused", async () => {
  expect((await find([peer], { ending: { cause: "Drain", message: "m" } }))?.failure.cause).toBe("Drain");
});

test.for([
  [20, { cause: "OutOfMemory", rank: 1 }],
  [2000, { cause: "Program", replica: "driver" }],
] as const)(
  "a driver that fails at second %i is put down to a worker only if that died shortly before",
  async ([now, expected]) => {
    const ending = { cause: "Program", message: "m", output: raised("RayActorError: it died") } as const;
    const found = await find([{}, { exitedAt: 11, reason: "OOMKilled" }], { ending, now });
    expect(found?.failure).toMatchObject({ ...expected, traceback: expect.stringContaining("RayActorError") });
  },
);
