import type { UsagePeriod } from "@remuda/core/resources";
import { Counter, type Registry } from "@remuda/core/service";
import type { Book } from "./book.ts";

/** Counts booked GPU time by what the cards were doing. */
export class UsageMetrics {
  private readonly booked: Counter<"namespace" | "queue" | "activity">;
  private readonly lost: Counter<"namespace" | "queue">;
  /** By namespace, the time up to which its open periods have been counted, in epoch milliseconds. */
  private readonly countedUntil = new Map<string, number>();

  /** `books` gives none while this process does not lead. */
  constructor(registry: Registry, books: () => Iterable<[namespace: string, Book]>) {
    this.booked = new Counter({
      name: "remuda_gpu_booked_seconds_total",
      help: "GPU seconds held, while starting, working or idle.",
      labelNames: ["namespace", "queue", "activity"],
      registers: [registry],
      collect: () => {
        for (const [namespace, book] of books()) this.count(namespace, book, Date.now());
      },
    });
    this.lost = new Counter({
      name: "remuda_gpu_lost_seconds_total",
      help: "The part of the working GPU seconds whose attempt then failed or was preempted.",
      labelNames: ["namespace", "queue"],
      registers: [registry],
    });
  }

  /** Call it before a book's open periods change. */
  count(namespace: string, book: Book, now: number): void {
    const seconds = Math.max(now - (this.countedUntil.get(namespace) ?? now), 0) / 1000;
    this.countedUntil.set(namespace, now);
    for (const { until, queue = "", activity = "working", gpus } of book.periods)
      if (!until) this.booked.inc({ namespace, queue, activity }, gpus * seconds);
  }

  countLost(namespace: string, periods: readonly UsagePeriod[]): void {
    for (const { from, until = from, queue = "", gpus } of periods)
      this.lost.inc({ namespace, queue }, (gpus * (Date.parse(until) - Date.parse(from))) / 1000);
  }

  /** Another process has counted the time in which this one did not lead. */
  restart(): void {
    this.countedUntil.clear();
  }
}
