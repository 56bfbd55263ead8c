import type { IncomingMessage } from "node:http";
import { pause } from "@remuda/core/kube";

/** Up to this size, any number of answers are read at once. */
const LONGEST_SHORT_ANSWER = 128 * 1024;
const LONGEST_REST_MS = 250;

/** The start of an answer, and whether that is all of it. The connection of a longer one is closed. */
export async function readStart(response: IncomingMessage): Promise<{ text: string; isWhole: boolean }> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > LONGEST_SHORT_ANSWER) break;
  }
  return { text: Buffer.concat(chunks).toString(), isWhole: size <= LONGEST_SHORT_ANSWER };
}

/** Has long answers read one at a time, so that they take bounded memory and at most half of the process's time. */
export class LongAnswers {
  private last: Promise<unknown> = Promise.resolve();

  inTurn<T>(read: () => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
    let began = 0;
    const turn = this.last.then(() => {
      began = performance.now();
      signal?.throwIfAborted();
      return read();
    });
    const rest = async (): Promise<void> => {
      // The caller parses the answer before this first pause ends, so that time counts too.
      await pause(0);
      await pause(Math.min(performance.now() - began, LONGEST_REST_MS));
    };
    this.last = turn.then(rest, rest);
    return turn;
  }
}
