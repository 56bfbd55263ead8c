import type { Factory } from "@remuda/core/controller";
import { Fenced, ignore, inParallel, isAlreadyExists, isConflict, isNotFound, pause } from "@remuda/core/kube";
import type { Attempt, ClaimStatus } from "@remuda/core/resources";
import { GpuClaim, GpuLedger } from "@remuda/core/resources";
import { tokens } from "@remuda/core/service";
import { inject, injectable } from "tsyringe";
import { ClaimCache } from "./claim-cache.ts";
import { isGated } from "./pods.ts";
import { deleteStrayPods } from "./stray-pods.ts";

const LEDGER = { name: "cluster" };
const WIDTH = 16;
/** How many waiting claims are listed ahead of their admission, which then costs no write to the GpuLedger. */
const LISTED_AHEAD = 32;
/** How long a process that finds another's write leaves that one to finish. */
const YIELD_MS = 1000;

/** An admission to commit: a claim, and its status with the new members. */
export interface Entry {
  claim: GpuClaim;
  status: ClaimStatus;
}

/**
 * Commits admissions so that no card or quota is given twice, even while two processes believe that they lead.
 *
 * The bookings are the members of the claims, and a commit is one write of a claim's status. A process commits only
 * to a claim that it has listed in the GpuLedger, and only at the version listed. Before another process decides
 * anything, it moves each listed claim past that version and checks its caches against the API server. Its own list
 * then replaces the first, unless that has changed meanwhile. So each commit is either seen by the next decision, or
 * fails.
 */
@injectable()
export class Ledger {
  /** The GpuLedger as this process last wrote it or took it over. Undefined while the caches may lack a commit. */
  private held: { stored: GpuLedger | undefined; listed: ReadonlySet<string> } | undefined;
  private contested = false;

  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(ClaimCache) private readonly claims: ClaimCache,
  ) {}

  /** Whether a decision made from the caches may be committed. If not, call `takeOver` and decide again. */
  get isHeld(): boolean {
    return this.held !== undefined;
  }

  /** For when the caches have been out of sync, or the process has not led. */
  release(): void {
    this.held = undefined;
  }

  async takeOver(signal: AbortSignal): Promise<void> {
    const { core, gpu, kube } = this.factory;
    if (this.contested) await pause(YIELD_MS * (1 + Math.random()), signal);
    this.contested = false;

    const stored = await kube.client(GpuLedger).get(LEDGER);
    // Release 0.1.0 listed its attempts in the queues.
    const reserved = gpu.gpuQueue.cache.listValid().flatMap(({ status }) => status?.reservations ?? []);
    const attempts = [...(stored?.spec.attempts ?? []), ...reserved.map(({ claim }) => claim)];
    await inParallel(attempts, WIDTH, (attempt) => this.void(attempt));
    await gpu.gpuClaim.replica.verify(signal);
    await core.pod.replica.verify(signal);
    const gated = core.pod.cache.list().filter(isGated);
    // A pod and its claim may both be newer than the first check of the claims.
    if (gated.length > 0) await gpu.gpuClaim.replica.verify(signal);
    await deleteStrayPods(gated, this.claims, core.pod.client);
    this.held = { stored, listed: new Set() };
  }

  /** `next` are the claims that are likely to be admitted soon. Gives the entries that failed, with why. */
  async commit(entries: readonly Entry[], next: readonly GpuClaim[]): Promise<Map<Entry, unknown>> {
    const failures = new Map<Entry, unknown>();
    const claims = entries.map(({ claim }) => claim);
    try {
      const isListed = claims.every((claim) => this.held?.listed.has(keyOfAttempt(attemptOn(claim))));
      if (!isListed) await this.list([...new Set([...claims, ...next.slice(0, LISTED_AHEAD)])].map(attemptOn));
    } catch (error) {
      this.contested = isConflict(error) || isAlreadyExists(error);
      this.release();
      return new Map(entries.map((entry) => [entry, error]));
    }

    await inParallel(entries, WIDTH, async (entry) => {
      await this.claims.write(entry.claim, entry.status).catch((error: unknown) => failures.set(entry, error));
    });
    // A write that got no answer may still land, after its cards have been given to another.
    await inParallel(failures.keys(), WIDTH, ({ claim }) => this.void(attemptOn(claim)).catch(() => this.release()));
    return failures;
  }

  private async list(attempts: Attempt[]): Promise<void> {
    if (!this.held) throw new Fenced("the ledger has not been taken over");
    const client = this.factory.kube.client(GpuLedger);
    const { stored: before } = this.held;
    // The API server skips an update that changes nothing. The counter makes sure that another process's next one conflicts.
    const spec = { attempts, writes: (before?.spec.writes ?? 0) + 1 };
    const stored = await (before ? client.update({ ...before, spec }) : client.create({ metadata: LEDGER, spec }));
    this.held = { stored, listed: new Set(attempts.map(keyOfAttempt)) };
  }

  /** Makes sure that an attempt can never be committed. The cache then shows whether it was. */
  private async void(attempt: Attempt): Promise<void> {
    const { namespaces = [] } = this.factory.options;
    if (namespaces.length > 0 && !namespaces.includes(attempt.namespace)) return;
    const claim = await this.factory.gpu.gpuClaim.client.get(attempt);
    if (claim?.metadata.uid !== attempt.uid || claim.metadata.resourceVersion !== attempt.version) return;
    const status = { ...claim.status, voided: (claim.status?.voided ?? 0) + 1 };
    await this.factory.gpu.gpuClaim.client.updateStatus(claim, status).catch(ignore(isConflict, isNotFound));
  }
}

function attemptOn({ metadata: { namespace = "", name, uid, resourceVersion } }: GpuClaim): Attempt {
  return { namespace, name, uid, version: resourceVersion };
}

function keyOfAttempt({ uid, version }: Attempt): string {
  return `${uid}/${version}`;
}
