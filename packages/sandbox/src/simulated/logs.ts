import type { RequestListener, ServerResponse } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { pause } from "@remuda/core/kube";
import type { Pod, Ref } from "@remuda/core/resources";
import { isPodFinished } from "@remuda/core/workload";

/** All that a simulated pod has written so far. Lines are only ever added, in order of time. */
export interface SimulatedLog {
  length: number;
  at(index: number): { time: number; text: string } | undefined;
}

const POLL_MS = 200;
const LINES_IN_CHUNK = 1000;

/** A stand-in for a kubelet's `/containerLogs`, as far as Remuda asks it. */
export function logListener(find: (ref: Ref) => Pod | undefined, logOf: (pod: Pod) => SimulatedLog): RequestListener {
  async function* chunks(ref: Ref, query: URLSearchParams, response: ServerResponse): AsyncGenerator<string> {
    const since = Date.parse(query.get("sinceTime") ?? "") || 0;
    let next: number | undefined;
    for (let pod = find(ref); pod && !response.destroyed; pod = find(ref)) {
      const log = logOf(pod);
      next ??= Math.max(log.length - Number(query.get("tailLines") ?? Infinity), 0);
      while (next < log.length) {
        let chunk = "";
        for (const end = Math.min(next + LINES_IN_CHUNK, log.length); next < end; next++) {
          const { time = 0, text = "" } = log.at(next) ?? {};
          const stamp =
            query.get("timestamps") === "true" ? `${new Date(time).toISOString().slice(0, -1)}000000Z ` : "";
          if (time >= since) chunk += `${stamp}${text}\n`;
        }
        yield chunk;
      }
      if (query.get("follow") !== "true" || isPodFinished(pod)) return;
      await pause(POLL_MS);
    }
  }

  return (request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? "", "https://kubelet");
    const [, area, namespace, name = ""] = pathname.split("/");
    if (area !== "containerLogs" || !find({ namespace, name })) return void response.writeHead(404).end();
    response.flushHeaders();
    pipeline(Readable.from(chunks({ namespace, name }, searchParams, response)), response).catch(() => undefined);
  };
}
