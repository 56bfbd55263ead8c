// Reads the end of a program's output for why it failed.
import type { FailureCause } from "../../resources/index.ts";

export interface LogEntry {
  /** RFC 3339, or empty if it is not known. */
  time: string;
  text: string;
}

export interface Diagnosis {
  /** The end of the traceback that tells most. */
  traceback?: string | undefined;
  /** When that was printed. */
  time?: string | undefined;
  /** Set if the output tells more than that the program failed. */
  cause?: FailureCause | undefined;
  /** Whether it tells only of a peer that went away. */
  secondary: boolean;
}

/** What Gloo, NCCL, torchrun, JAX and MPI say when another rank has gone. */
const PEER_GONE =
  /Connection (closed|reset) by (remote )?peer|Broken ?pipe|ConnectionResetError|remote process exited|ncclRemoteError|collective operation timeout|Dist(Network|Store)Error|Rendezvous(Connection|Closed|Timeout)Error|Socket Timeout|Failed to recv, got 0 bytes|another task died|coordination service .{0,200}unavailable/i;
const HARDWARE =
  /uncorrectable (ECC|NVLink) error|ECC_UNCORRECTABLE|NVLINK_UNCORRECTABLE|fallen off the bus|GPU is lost|GPU requires reset/i;
const OUT_OF_MEMORY = /OutOfMemoryError|CUDA (error: )?out of memory|RESOURCE_EXHAUSTED|^MemoryError/m;
/** torchrun's own exceptions, which follow those of the program that it started. */
const LAUNCHER = /ChildFailedError|SignalException/;

/** PyTorch puts `[rank2]: ` before each line of a traceback, and those of several ranks may be interleaved. */
const PREFIX = /^\[[\w-]+\]: ?/;
const START = "Traceback (most recent call last):";

/** A traceback that is older than this was caught, and the program went on. */
const RECENT_MS = 120_000;
const KEPT = { lines: 20, characters: 4000, ofOtherOutput: 30 };

interface Traceback {
  time: string;
  lines: string[];
  /** Its last line, which names the exception. */
  exception?: string;
}

function tracebacksIn(log: readonly LogEntry[]): Traceback[] {
  const all: Traceback[] = [];
  const open = new Map<string, Traceback>();
  for (const { time, text } of log) {
    const prefix = PREFIX.exec(text)?.[0] ?? "";
    const line = text.slice(prefix.length);
    if (line.endsWith(START)) open.set(prefix, { time, lines: [] });
    const traceback = open.get(prefix);
    traceback?.lines.push(text);
    if (!traceback || line.endsWith(START) || !/^\S/.test(line)) continue;
    all.push({ ...traceback, exception: line });
    open.delete(prefix);
  }
  return all;
}

export function diagnose(log: readonly LogEntry[]): Diagnosis {
  const end = Date.parse(log.at(-1)?.time ?? "");
  const own = tracebacksIn(log).filter(
    ({ time, exception = "" }) => !(end - Date.parse(time) > RECENT_MS) && !LAUNCHER.test(exception),
  );
  const chosen = own.findLast(({ exception = "" }) => !PEER_GONE.test(exception)) ?? own.at(-1);

  // A crash in native code leaves no traceback. Its launcher then prints a screenful of its own after the cause.
  const launcherAt = log.findLastIndex(({ text }) => text.endsWith(START));
  const rest = log.slice(0, launcherAt < 0 ? undefined : launcherAt).slice(-KEPT.ofOtherOutput);
  const telling = chosen?.exception ?? rest.map(({ text }) => text).join("\n");
  const cause = HARDWARE.test(telling) ? "Hardware" : OUT_OF_MEMORY.test(telling) ? "OutOfMemory" : undefined;
  return {
    traceback: chosen?.lines.slice(-KEPT.lines).join("\n").slice(-KEPT.characters).toWellFormed(),
    time: chosen?.time || undefined,
    cause,
    secondary: !cause && PEER_GONE.test(telling),
  };
}
