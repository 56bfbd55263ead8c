import type { Controller } from "@remuda/core/controller";
import { pause, untilAborted } from "@remuda/core/kube";
import { isDeleting, type KubeObject, keyOf, messageOf, type Ref, sameJson } from "@remuda/core/resources";

export interface Poll<Report> {
  /** Everything that the poll depends on. With another id it starts afresh, and its earlier reports are dropped. */
  id: string;
  /** Gives the function that is called again and again. The signal aborts when the poll is no longer wanted. */
  start(signal: AbortSignal): () => Promise<Report>;
}

export interface PollerOptions<Report> {
  name: string;
  everyMs: number;
  /** The report for a call that threw. */
  failure(message: string): Report;
}

interface Running<Report> {
  stop: AbortController;
  report?: Report;
}

/**
 * Asks Ray outside the work queue, so that a dashboard that hangs holds up nothing, not even its own object.
 * An owner gets a reconcile only when an answer differs from the one before.
 */
export class Poller<T extends KubeObject, Report> {
  private readonly owners = new Map<string, Map<string, Running<Report>>>();

  constructor(
    private readonly controller: Controller<T>,
    private readonly options: PollerOptions<Report>,
  ) {
    controller.cache.listen((before, after) => {
      if (before && (!after || isDeleting(after))) this.keep(before.metadata, []);
    });
    controller.controllers.whileActive(`polling ${options.name}`, async (active) => {
      await untilAborted(active);
      for (const polls of this.owners.values()) for (const { stop } of polls.values()) stop.abort();
      this.owners.clear();
    });
  }

  /** Makes these the polls of an owner, and gives the latest report of each. One that is new has none yet. */
  keep(owner: Ref, wanted: readonly (Poll<Report> | undefined)[]): (Report | undefined)[] {
    const key = keyOf(owner);
    const before = this.owners.get(key);
    const after = new Map<string, Running<Report>>();
    const current = this.controller.cache.get(owner);
    // A reconcile may go on for a moment after its object or the lease has gone.
    const allowed = this.controller.controllers.active && current && !isDeleting(current);
    for (const poll of allowed ? wanted : [])
      if (poll) after.set(poll.id, before?.get(poll.id) ?? this.start(owner, poll));
    for (const [id, { stop }] of before ?? []) if (!after.has(id)) stop.abort();
    if (after.size > 0) this.owners.set(key, after);
    else this.owners.delete(key);
    return wanted.map((poll) => poll && after.get(poll.id)?.report);
  }

  private start({ namespace, name }: Ref, poll: Poll<Report>): Running<Report> {
    const running: Running<Report> = { stop: new AbortController() };
    void this.run({ namespace, name }, poll, running);
    return running;
  }

  private async run(owner: Ref, poll: Poll<Report>, running: Running<Report>): Promise<void> {
    const { signal } = running.stop;
    let ask: (() => Promise<Report>) | undefined;
    while (!signal.aborted) {
      let report: Report;
      try {
        ask ??= poll.start(signal);
        report = await ask();
      } catch (error) {
        report = this.options.failure(withoutClientPort(messageOf(error)));
      }
      if (!signal.aborted && !sameJson(report, running.report)) {
        running.report = report;
        this.controller.enqueue(owner);
      }
      await pause(this.options.everyMs, signal);
    }
  }
}

/** The client's port differs in each failed connection, and would cause a status write each time. */
function withoutClientPort(message: string): string {
  return message.replace(/\S+:\d+->/g, "");
}
