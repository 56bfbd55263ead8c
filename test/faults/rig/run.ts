import { setMaxListeners } from "node:events";
import { history } from "@remuda/core/events";
import { pause } from "@remuda/core/kube";
import { type GpuClaim, type Kind, type KubeObject, keyOf, messageOf, type Pod } from "@remuda/core/resources";
import { waitFor } from "@remuda/sandbox";
import { eventsOwedBy } from "../../support/events.ts";
import { ledgerProblems } from "../../support/gpu-ledger.ts";
import type { Call, Hook } from "./api-proxy.ts";
import { missingEvents, type Owed } from "./owed-events.ts";
import { Promises } from "./promises.ts";
import type { Rig } from "./rig.ts";
import { Stage } from "./stage.ts";
import { HeldCards } from "./usage.ts";

const QUIET_MS = 1000;
/** These follow from the other writes, and would crowd them out of an account. */
const ROUTINE_WRITES = /queueviews|usagerecords|eventlogs|gpudevices/;

/** One workload's life cycle. It gives whatever belongs to its end state beside what its stage records. */
export type Story = (run: Run) => Promise<object | void>;

/** One schedule on a rig: its workloads, its writes, and every promise that was broken. */
export class Run {
  readonly violations = new Set<string>();
  readonly writes: Call[] = [];
  readonly stages: Stage[] = [];
  /** Set by a fault that destroys stored events, which excuses their absence. */
  storeLost = false;
  /** How far the usage of a claim may be off, beyond rounding. Faults that delay news or move a clock raise it. */
  lateSeconds = 0;
  /** While set, the rig's own view may mix two histories of the cluster, so that what it sees proves nothing. */
  isViewTorn = false;
  /** An API server that is starting denies everything until it has read the roles. At other times a role lacks a rule. */
  rolesUnread: { from: number; until: number } | undefined;
  private readonly began = new Date();
  private readonly ending = new AbortController();
  private readonly hooks: Hook[] = [];
  /** The last state of everything that changed, by UID. */
  private readonly touched = new Map<string, KubeObject>();
  private readonly owed = new Map<string, Owed>();
  private readonly logged: Map<object, number>;

  private readonly promises: Promises;
  private readonly held = new HeldCards();

  constructor(readonly rig: Rig) {
    this.promises = new Promises(rig);
    setMaxListeners(0, this.signal);
    this.logged = new Map(rig.processes.map(({ daemon }) => [daemon, daemon.log().length]));
    this.hook({
      before: (call) => {
        if (call.isWrite) this.writes.push(call);
      },
    });
    rig.observe = (before, after) => {
      const object = (after ?? before)!;
      this.touched.set(object.metadata.uid, object);
      for (const id of eventsOwedBy(object, { deleted: !after }))
        if (!this.owed.has(id)) this.owed.set(id, { id, object, at: Date.now() });
      if (object.kind === "GpuClaim") this.held.observe(object as GpuClaim, !after);
      if (object.kind === "Pod") this.held.observePod(object as Pod, !after);
      const found = [
        ...this.stages.map((stage) => stage.observe(before, after)),
        after && this.promises.brokenBy(before, after),
      ];
      for (const violation of found) if (violation && !this.isViewTorn) this.violate(violation);
    };
  }

  /** Aborts at the first violation, so that nothing waits for what can no longer happen. */
  get signal() {
    return this.ending.signal;
  }

  stage(kind: Kind, name: string, namespace = "shared") {
    const stage = new Stage(this.rig, kind, { namespace, name }, this.signal);
    this.stages.push(stage);
    return stage;
  }

  /** Until the run ends, or the result is called. */
  hook(hook: Hook) {
    this.hooks.push(hook);
    this.rig.api.hooks.add(hook);
    return () => void this.rig.api.hooks.delete(hook);
  }

  violate(violation: string) {
    this.violations.add(violation);
    this.ending.abort(new Error(violation));
  }

  /** A failure of `work` is a violation. */
  async attempt<T>(work: () => Promise<T>) {
    if (this.signal.aborted) return undefined;
    return work().catch((error: unknown) => this.violate(messageOf(error)));
  }

  async settle(quietMs = QUIET_MS) {
    const quiet = async () => {
      const before = this.writes.length;
      await pause(quietMs);
      const call = this.writes[before];
      if (call) throw new Error(`${call.service} still sends ${call.method} ${call.path}`);
      return true;
    };
    await this.rig.ready();
    await waitFor("the writes to stop", quiet, {
      timeoutMs: Math.max(20_000, 3 * quietMs),
      everyMs: 0,
      signal: this.signal,
    });
  }

  checkLedger() {
    return this.expectNone("the ledger to be right", () => ledgerProblems(this.rig.sandbox.kube, { settled: true }));
  }

  /** Deletes the workloads. A finalizer that is stuck, or a booking that has leaked, keeps this from ending. */
  async clear() {
    const { seen } = this.rig;
    await Promise.all(this.stages.map((stage) => stage.delete()));
    const leftovers = () => [
      ...[...this.touched.values()]
        .filter((object) => object.metadata.namespace && this.rig.holds(object))
        .map(({ kind, metadata }) => `${kind} ${keyOf(metadata)} [${metadata.finalizers?.join() ?? ""}]`),
      ...seen.gpu.gpuDevice.cache
        .list()
        .filter(({ status }) => status?.holds?.length)
        .map(({ metadata }) => `a hold on ${metadata.name}`),
      ...seen.gpu.gpuQueue.cache
        .list()
        .filter(({ status }) => status?.used || status?.reservations?.length)
        .map(({ metadata }) => `quota of ${metadata.name}`),
    ];
    await this.expectNone("nothing to be left", leftovers);
  }

  checkUsage() {
    const late = this.storeLost ? Infinity : this.lateSeconds;
    return this.expectNone("the usage to be right", () => this.held.problems(this.rig.sandbox.kube, late));
  }

  async checkEvents() {
    if (this.storeLost) return;
    await this.expectNone("every event", async () => {
      const stored = [];
      for await (const event of history(this.rig.events, { since: this.began })) stored.push(event);
      return missingEvents(stored, [...this.owed.values()]);
    });
  }

  /** For whoever looks into a violation: the last writes, and what the services logged. */
  account() {
    const writes = this.writes
      .filter(({ resource }) => !ROUTINE_WRITES.test(resource))
      .map(({ at, service, method, path }) => `${at.toISOString()} ${service} ${method} ${path.split("?")[0]}`);
    const logs = this.logs().map((line) => line.replace(/^.*?"time":"([^"]+)",/, "$1 "));
    const lines = [...writes.slice(-200), ...logs.sort().slice(-200)].sort();
    return [...lines, `${new Date().toISOString()} ended`].map((line) => line.slice(0, 400)).join("\n");
  }

  private logs() {
    return this.rig.processes.flatMap(({ daemon }) =>
      daemon.log().slice(this.logged.get(daemon)).split("\n").filter(Boolean),
    );
  }

  end() {
    for (const hook of this.hooks) this.rig.api.hooks.delete(hook);
    const { from = 0, until = 0 } = this.rolesUnread ?? {};
    for (const line of this.logs()) {
      const at = Date.parse(/"time":"([^"]+)"/.exec(line)?.[1] ?? "");
      const denied = line.includes("is forbidden: User") && !(from <= at && at <= until);
      if (denied || line.includes('"msg":"crashed"')) this.violations.add(line);
    }
    this.ending.abort();
  }

  private async expectNone(what: string, find: () => string[] | Promise<string[]>) {
    const none = async () => {
      const found = await find();
      if (found.length > 0) throw new Error(found.slice(0, 8).join(", "));
      return true;
    };
    await waitFor(what, none, { timeoutMs: 60_000, everyMs: 100, signal: this.signal });
  }
}
