import { useEffect, useState } from "react";
import type { LogParams } from "../../src/live/log-stream.ts";
import type { Failure } from "../../src/protocol.ts";
import { live } from "../data/live.ts";
import { LogBuffer } from "./buffer.ts";

export interface Log {
  /** It changes in place, and the `Log` around it is then a new one. */
  buffer: LogBuffer;
  notes: string[];
  done: boolean;
  failure?: Failure;
}

const DRAW_MS = 100;
const RETRY_MS = 2000;

const empty = (): Log => ({ buffer: new LogBuffer(), notes: [], done: false });

/** Follows a log. Lines that come faster than they can be read are drawn together. */
export function useLog(params: LogParams): Log {
  const key = JSON.stringify(params);
  const [log, setLog] = useState(empty);
  const [tries, setTries] = useState(0);
  useEffect(() => {
    let present = empty();
    let drawing: number | undefined;
    let retry: number | undefined;
    setLog(present);
    const stop = live.subscribe({
      view: "log",
      params: JSON.parse(key),
      begin: () => void (present = empty()),
      receive(answer) {
        if (answer.type === "log") {
          present.buffer.add(answer.lines);
          present = {
            ...present,
            notes: [...new Set([...present.notes, ...answer.notes])].slice(-3),
            done: answer.done,
          };
        } else if (answer.type === "failure") {
          present = { ...present, failure: answer.failure, done: true };
          if (answer.failure.kind === "unreachable") retry = window.setTimeout(() => setTries(tries + 1), RETRY_MS);
        }
        drawing ??= window.setTimeout(() => {
          drawing = undefined;
          setLog(present);
        }, DRAW_MS);
      },
    });
    return () => {
      stop();
      for (const timer of [drawing, retry]) clearTimeout(timer);
    };
  }, [key, tries]);
  return log;
}
