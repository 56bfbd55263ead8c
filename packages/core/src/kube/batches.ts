import { Readable } from "node:stream";
import { pause } from "./retry.ts";

/** How many batches are read ahead of a slow consumer. Each is one chunk of a response. */
const READ_AHEAD = 256;
/** A burst that goes on is gathered for this share of its length so far, up to `LONGEST` times the first pause. */
const SHARE_OF_BURST = 1 / 20;
const LONGEST = 4;

/**
 * Joins the batches of a burst. While they come less than `gatherMs` apart, it pauses after each, reads on meanwhile,
 * and gives all that came as one. A batch that comes alone is given at once.
 */
export async function* gathered<T>(batches: AsyncIterable<T[]>, gatherMs: number): AsyncGenerator<T[]> {
  // A stream that fails drops what it has buffered, so the failure is kept until that has been given.
  const failures: unknown[] = [];
  async function* untilFailure(): AsyncGenerator<T[]> {
    try {
      yield* batches;
    } catch (error) {
      failures.push(error);
    }
  }

  const buffer = Readable.from(untilFailure(), { highWaterMark: READ_AHEAD });
  let [idleSince, burstSince] = [-Infinity, 0];
  for await (const first of buffer) {
    const now = performance.now();
    const isBurst = now - idleSince < gatherMs;
    if (!isBurst) burstSince = now;
    const all: T[] = [];
    for (let batch: T[] | null = first; batch; batch = buffer.read()) all.push(...batch);
    yield all;
    if (isBurst) await pause(Math.min(gatherMs + SHARE_OF_BURST * (now - burstSince), LONGEST * gatherMs));
    idleSince = performance.now();
  }
  if (failures.length > 0) throw failures[0];
}
