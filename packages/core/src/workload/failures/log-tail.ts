import type { Kube } from "../../kube/index.ts";
import { Pod } from "../../resources/index.ts";
import type { LogEntry } from "./traceback.ts";

/** Enough for the tracebacks of eight ranks and their launcher. */
const READ = { tailLines: 600, limitBytes: 2 ** 21, timestamps: true };
const TIMEOUT_MS = 5000;
const KEPT = { lines: 200, bytes: 16 * 1024, ofOneLine: 2000 };

/** The last lines of a container's log. None, if its kubelet does not give them in time. */
export async function readTail(
  kube: Kube,
  pod: Pod,
  source: { container: string; previous: boolean },
): Promise<LogEntry[]> {
  const path = `${kube.client(Pod).path(pod.metadata)}/log`;
  const request = { method: "GET", path, query: { ...READ, ...source }, timeoutMs: TIMEOUT_MS } as const;
  const text = await kube.transport.text(request).catch(() => "");
  return text.split("\n").flatMap((line) => {
    const [, time, rest = ""] = /^(\d{4}-\S+) (.*)$/s.exec(line) ?? [];
    // Of a progress bar, only its last state.
    return time ? { time, text: rest.split("\r").findLast(Boolean) ?? "" } : [];
  });
}

/** As many of the last lines as a record keeps. */
export function keptLines(log: readonly LogEntry[]): string[] {
  const lines: string[] = [];
  let bytes = 0;
  for (const { time, text } of log.slice(-KEPT.lines).reverse()) {
    const line = `${time} ${text.slice(0, KEPT.ofOneLine)}`.toWellFormed();
    bytes += Buffer.byteLength(JSON.stringify(line));
    if (bytes > KEPT.bytes) break;
    lines.unshift(line);
  }
  return lines;
}
