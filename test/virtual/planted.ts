import type { Rule } from "../faults/rules.ts";
import type { Check } from "./world.ts";

/** A fault that is put into a build of the gpu service, and the check that must find it. */
export interface Planted extends Pick<Rule, "off" | "violation"> {
  fault: string;
  check: Check;
  /** The injected fault that it takes to show. Keeping to that finds it sooner. */
  needs?: string;
}

const edit = (file: string, text: string, becomes: string) => [{ file: `services/gpu/src/${file}.ts`, text, becomes }];

const OVERBOOKED = /more than once|are booked|are in use|has a limit of/;

export const PLANTED: Planted[] = [
  {
    fault: "fit ignores CPUs",
    off: edit(
      "placement/fit",
      "if ((node.free[name] ?? 0) < amount)",
      'if (name !== "cpu" && (node.free[name] ?? 0) < amount)',
    ),
    check: "1",
    violation: /CPUs/,
  },
  {
    fault: "fit ignores node selectors",
    off: edit("placement/filters/index", "  nodeAffinity,\n", ""),
    check: "1",
    violation: /was sent to/,
  },
  {
    fault: "admissions are not listed in the GpuLedger",
    off: edit("ledger/ledger", "if (!isListed) await", "if (false) await"),
    needs: "two leaders",
    check: "2",
    violation: OVERBOOKED,
  },
  {
    fault: "a new leader does not void the last one's admissions",
    off: edit("ledger/ledger", "await inParallel(attempts, WIDTH, (attempt) => this.void(attempt));", ""),
    needs: "pause past the lease with a write in flight",
    check: "2",
    violation: OVERBOOKED,
  },
  {
    fault: "an admission that got no answer is not voided",
    off: edit("ledger/ledger", "inParallel(failures.keys(), WIDTH", "inParallel([], WIDTH"),
    needs: "write that arrives after its timeout",
    check: "2",
    violation: OVERBOOKED,
  },
  {
    fault: "a victim's cards are released before its pods stop",
    off: edit(
      "claims/sync-claim",
      "filter((member) => gangPods.occupantOf(member));\n  const { stops",
      "filter(() => false);\n  const { stops",
    ),
    check: "2",
    violation: /its member is gone/,
  },
  {
    fault: "HAMi's node lock is not waited for",
    off: edit("controllers/delivery", "if (lock && (await this.isInUse(lock, name, handshake))) return;", ""),
    check: "2",
    violation: /reached the plugin/,
  },
  {
    fault: "a victim keeps its own grace period",
    off: edit(
      "controllers/evictions",
      "withCappedGrace(statusAfterEviction(eviction, new Date()), pods, graceSeconds)",
      "statusAfterEviction(eviction, new Date())",
    ),
    check: "3",
    violation: /s to stop/,
  },
  {
    fault: "nothing is taken back from borrowers",
    off: edit("scheduler/victims/rights", "[lowerPriorityInQueue, borrowerInOtherQueue]", "[lowerPriorityInQueue]"),
    check: "3",
    violation: /within its guarantee/,
  },
  {
    fault: "equal priorities preempt each other",
    off: [
      ...edit("scheduler/victims/rights", "priority >= preemptor.priority", "priority > preemptor.priority"),
      ...edit("scheduler/victims/preemption", "lowest < priority", "lowest <= priority"),
    ],
    check: "4",
    violation: /had no right|still stopped/,
  },
  {
    fault: "elastic gangs are stopped and not shrunk",
    off: edit(
      "scheduler/victims/search",
      "return chooseAmong(search, steps) ??",
      "return chooseAmong(search, candidates.filter(({ step }) => !step)) ??",
    ),
    check: "4",
    violation: /spare pods would have done/,
  },
  {
    fault: "a victim that could not be marked is evicted at once",
    off: edit("controllers/evictions", "if (!isDone && this.mayWaitToMark(victim))", "if (false)"),
    needs: "failing requests",
    check: "4",
    violation: /was not told/,
  },
];
