import { expect, test } from "vitest";
import { diagnose } from "../../packages/core/src/workload/failures/traceback.ts";
import { fuzz } from "./fuzz.ts";

const logOf = (text: string) => text.split("\n").map((line) => ({ time: "2026-11-01T09:30:00Z", text: line }));

test("a traceback is a bounded part of the log", () =>
  fuzz(
    ['[rank1]: Traceback (most recent call last):\n[rank1]:   File "a.py"\n[rank1]: RuntimeError: CUDA out of memory'],
    (text) => {
      const { traceback } = diagnose(logOf(text));
      if (traceback === undefined) return false;
      expect(traceback.length).toBeLessThanOrEqual(4000);
      expect(text).toContain(traceback.split("\n").at(-1)!.slice(1));
      return true;
    },
  ));

// At this size, work that grew with the square of the length would never end.
test.for(["coordination service ", "[a", "Connection closed by "])(
  "the longest log, all of %j, tells nothing",
  (piece) => {
    expect(diagnose(logOf(piece.repeat(2 ** 21 / piece.length)))).toMatchObject({ cause: undefined, secondary: false });
  },
);
