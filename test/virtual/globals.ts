import crypto from "node:crypto";
import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers/promises";
import type { Clock, Timer } from "./clock.ts";
import type { Random } from "./random.ts";

class Timeout {
  constructor(public timer: Timer) {}

  unref() {
    return this;
  }
}

/**
 * Replaces every source of time and chance that the services use, so that their code runs unchanged. It returns the
 * function that puts the real ones back. Nothing else may run in the process meanwhile.
 */
export function replaceGlobals(clock: Clock, random: Random) {
  // As in Node, a timer waits at least a millisecond.
  const after = (ms: number, run: () => void) => clock.after(ms >= 1 ? Math.ceil(ms) : 1, run, clock.current);
  const clear = (timeout: Timeout | undefined) => {
    if (timeout) timeout.timer.run = undefined;
  };

  function setInterval(run: () => void, ms: number) {
    const timeout = new Timeout(after(ms, tick));
    function tick() {
      timeout.timer = after(ms, tick);
      run();
    }
    return timeout;
  }

  function sleep(ms: number, value: unknown, { signal }: { signal?: AbortSignal } = {}) {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const abort = () => {
        timer.run = undefined;
        reject(signal?.reason);
      };
      const timer = after(ms, () => {
        signal?.removeEventListener("abort", abort);
        resolve(value);
      });
      signal?.addEventListener("abort", abort, { once: true });
    });
  }

  class VirtualDate extends Date {
    constructor(time: number | string | Date = clock.wall) {
      super(time);
    }

    static override now() {
      return clock.wall;
    }
  }

  const undo = [
    replace(globalThis, {
      Date: VirtualDate,
      setTimeout: (run: () => void, ms: number) => new Timeout(after(ms, run)),
      setImmediate: (run: () => void) => new Timeout(clock.after(0, run, clock.current)),
      setInterval,
      clearTimeout: clear,
      clearInterval: clear,
    }),
    replace(timers, { setTimeout: sleep }),
    replace(performance, { now: () => clock.now }),
    replace(Math, { random: () => random.next() }),
    replace(crypto, {
      randomBytes: (length: number) => Buffer.from(Array.from({ length }, () => random.between(0, 255))),
    }),
  ];
  return () => undo.forEach((restore) => restore());
}

function replace(target: object, values: Record<string, unknown>) {
  const real = Object.fromEntries(Object.keys(values).map((name) => [name, Reflect.get(target, name)]));
  const assign = (fields: object) => {
    Object.assign(target, fields);
    syncBuiltinESMExports();
  };
  assign(values);
  return () => assign(real);
}
