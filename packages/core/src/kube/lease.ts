import { Lease, messageOf, type Ref } from "../resources/index.ts";
import type { Kube } from "./api.ts";
import type { Client } from "./client.ts";
import { ApiError, Fenced, isAlreadyExists, isConflict, NoCredentials } from "./errors.ts";
import { keepRunning, type Log, pause, scoped, untilAborted } from "./retry.ts";

export interface ElectionOptions {
  lease: Ref;
  identity: string;
  seconds: number;
  log: Log;
  /** While this is false the process neither takes the lease nor renews it, so that a standby that can work gets it. */
  fit?: () => boolean;
}

const STANDBY_POLL_MS = 500;
const REFUSALS = [401, 403];
/** The part of the lease for which its holder writes. The rest lets writes in flight land before a standby starts. */
const SAFE_SHARE = 0.8;

/** Leader election on a Lease. Expiry is judged on this process's monotonic clock, so clocks need not agree. */
export class Election {
  private readonly client: Client<Lease>;
  private held: Lease | undefined;
  private safeUntil = 0;
  private observed = { version: "", at: 0 };
  private problem: string | undefined = "not asked for yet";

  constructor(
    kube: Kube,
    private readonly options: ElectionOptions,
  ) {
    this.client = kube.client(Lease);
  }

  get leading(): boolean {
    return performance.now() < this.safeUntil;
  }

  /**
   * Why this process could not lead if it had to: the API server has never let it use the lease, or has since refused
   * it. An outage after a success is no obstacle, as it holds up every standby alike.
   */
  get obstacle(): string | undefined {
    return this.problem;
  }

  /** Throws unless this process leads. It reads the clock, so it holds for a process that was paused, too. */
  readonly fence = (): void => {
    if (!this.leading) throw new Fenced(`this process does not hold lease ${this.options.lease.name}`);
  };

  /** Calls `lead` each time the lease is won, with a signal that aborts when it is lost. Releases it at the end. */
  async run(signal: AbortSignal, lead: (term: AbortSignal) => Promise<void>): Promise<void> {
    const { log, identity } = this.options;
    await keepRunning("leader election", log, signal, async (attempt) => {
      if (!(await this.claim())) return pause(STANDBY_POLL_MS, attempt);
      log.info({ identity }, "leading");
      await scoped(attempt, async (term, end) => {
        const lapsed = this.watchExpiry(term).finally(end);
        void this.renew(term).finally(end);
        try {
          await lead(term);
          await untilAborted(term);
        } finally {
          end();
          await lapsed;
          this.safeUntil = 0;
        }
      });
      log.info({ identity }, "no longer leading");
    });
    await this.release();
  }

  private async watchExpiry(term: AbortSignal): Promise<void> {
    while (this.leading && !term.aborted) await pause(this.safeUntil - performance.now(), term);
  }

  private async renew(term: AbortSignal): Promise<void> {
    const interval = (this.options.seconds * 1000) / 5;
    for (await pause(interval, term); !term.aborted; await pause(interval, term)) {
      // A renewal that hangs must not hold up the next one.
      this.claim(term).catch((error: unknown) => this.options.log.warn({ err: error }, "could not renew the lease"));
    }
  }

  private async claim(term?: AbortSignal): Promise<boolean> {
    if (this.options.fit?.() === false) return false;
    try {
      const won = await this.takeIfFree(term);
      this.problem = undefined;
      return won;
    } catch (error) {
      const isRefusal = error instanceof NoCredentials || (error instanceof ApiError && REFUSALS.includes(error.code));
      if (isRefusal || this.problem) this.problem = messageOf(error);
      throw error;
    }
  }

  private async takeIfFree(term?: AbortSignal): Promise<boolean> {
    const { lease, identity, seconds } = this.options;
    const asked = performance.now();
    const current = (term && this.held) ?? (await this.client.get(lease));
    if (current && !this.isFree(current)) {
      this.safeUntil = 0;
      return false;
    }

    const now = new Date().toISOString().replace("Z", "000Z");
    const ours = current?.spec.holderIdentity === identity;
    const spec = {
      holderIdentity: identity,
      leaseDurationSeconds: seconds,
      renewTime: now,
      acquireTime: ours ? current.spec.acquireTime : now,
      leaseTransitions: (current?.spec.leaseTransitions ?? 0) + (ours || !current ? 0 : 1),
    };
    this.held = undefined;
    try {
      if (current) this.held = await this.client.update({ ...current, spec });
      else this.held = await this.client.create({ metadata: lease, spec });
    } catch (error) {
      if (isConflict(error) || isAlreadyExists(error)) return false;
      throw error;
    }
    if (!term?.aborted) this.safeUntil = Math.max(this.safeUntil, asked + seconds * 1000 * SAFE_SHARE);
    return true;
  }

  private isFree({ metadata, spec }: Lease): boolean {
    if (!spec.holderIdentity || spec.holderIdentity === this.options.identity) return true;
    if (this.observed.version !== metadata.resourceVersion) {
      this.observed = { version: metadata.resourceVersion, at: performance.now() };
    }
    return performance.now() - this.observed.at > (spec.leaseDurationSeconds ?? this.options.seconds) * 1000;
  }

  private async release(): Promise<void> {
    try {
      const current = await this.client.get(this.options.lease);
      if (current?.spec.holderIdentity !== this.options.identity) return;
      await this.client.update({ ...current, spec: { ...current.spec, holderIdentity: "" } });
    } catch (error) {
      this.options.log.warn({ err: error }, "could not release the lease; it will expire instead");
    }
  }
}
