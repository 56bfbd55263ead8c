import { createHash } from "node:crypto";
import { GpuClaim, GpuDevice, GpuLedger, GpuQueue, type Kind, keyOf, Node, Pod } from "@remuda/core/resources";
import { type Actor, Clock } from "./clock.ts";
import { Random } from "./random.ts";
import { Gang } from "./stand-ins/gang.ts";
import type { Link } from "./stand-ins/link.ts";
import type { Mirror } from "./stand-ins/mirror.ts";
import { Store } from "./stand-ins/store.ts";

/** One of the four promises of docs/gpus.md, the rule that a settled cluster causes no writes, or an error in the code. */
export type Check = "1" | "2" | "3" | "4" | "settles" | "error";

export interface Violation {
  check: Check;
  atMs: number;
  message: string;
}

/** One process of a service, as far as a fault can reach it. */
export interface Process {
  readonly service: "gpu" | "gangs";
  readonly actor: Actor;
  readonly link: Link;
  readonly mirror: Mirror;
  readonly ignoresLease: boolean;
  readonly leads: boolean;
}

/** What the parts of one run share. */
export class World {
  readonly clock = new Clock();
  readonly store = new Store();
  readonly random: Random;
  readonly replicas: Process[] = [];
  /** How often each thing has happened. */
  readonly counts: Record<string, number> = {};
  /** The first only, since the rest may follow from it. */
  violation: Violation | undefined;
  /** When the faults so far will have ended and the services recovered. No promise of a time holds before that. */
  disturbedUntil = 0;
  /** Of anything but a Lease or an Event. */
  lastWriteAt = 0;
  private readonly history = createHash("sha256");
  /** The process whose write is being stored. */
  writer = "cluster";

  constructor(
    seed: number,
    private readonly print?: (line: string) => void,
  ) {
    this.random = new Random(seed);
    for (const kind of [Gang, GpuClaim, GpuDevice, GpuLedger, GpuQueue, Node, Pod] as Kind[]) {
      this.store.listen(kind, ({ after, last }) => {
        const line = `${this.writer} ${after ? "wrote" : "deleted"} ${kind.kind} ${keyOf(last.metadata)}`;
        this.history.update(`${this.clock.steps} ${this.clock.now} ${line}`);
        this.lastWriteAt = this.clock.now;
        this.count("writes");
        this.trace(() => `${line} ${after ? JSON.stringify(after) : ""}`);
      });
    }
  }

  /** Equal for two runs only if each write was made by the same process in the same step, and they ended alike. */
  digest() {
    const objects = ([GpuClaim, GpuDevice, GpuLedger, GpuQueue, Pod] as Kind[]).map((kind) => this.store.list(kind));
    return this.history.update(JSON.stringify(objects)).digest("hex").slice(0, 16);
  }

  writingAs<T>(writer: string, write: () => T) {
    this.writer = writer;
    try {
      return write();
    } finally {
      this.writer = "cluster";
    }
  }

  count(what: string) {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  report(check: Check, message: string) {
    this.violation ??= { check, atMs: this.clock.now, message };
  }

  trace(line: () => string) {
    this.print?.(`${(this.clock.now / 1000).toFixed(3)} ${line()}`);
  }

  /** Runs `act` again and again, each time after `gapMs()`. */
  repeat(gapMs: () => number, act: () => void) {
    this.clock.after(gapMs(), () => {
      act();
      this.repeat(gapMs, act);
    });
  }
}
