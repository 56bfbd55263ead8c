import { pino } from "pino";
import { type Log } from "../kube/index.ts";
import { messageOf } from "../resources/index.ts";

/** JSON lines on standard output. A stack is kept only for an error that may be a bug. */
export function createLog(service: string, level: string): Log {
  const err = (error: unknown): object => {
    const type = error instanceof Error ? error.name : undefined;
    const isBug = error instanceof TypeError || error instanceof RangeError;
    return { type, message: messageOf(error), stack: isBug ? error.stack : undefined };
  };
  return pino({
    level,
    base: { service },
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label) => ({ level: label }) },
    serializers: { err },
  });
}
