import { readFileSync } from "node:fs";
import {
  connect,
  credsAuthenticator,
  Events,
  type JetStreamClient,
  type JetStreamManager,
  type NatsConnection,
} from "nats";
import { type Log, SILENT, scoped, untilAborted } from "../kube/retry.ts";

export interface BusOptions {
  /** One or more servers, comma-separated. */
  url: string;
  user?: string | undefined;
  password?: string | undefined;
  credsFile?: string | undefined;
  caFile?: string | undefined;
  certFile?: string | undefined;
  keyFile?: string | undefined;
  /** How the connection shows in the server's monitoring. */
  name?: string;
  log?: Log;
  /** Told of each message that was dropped for failing its schema. */
  onMalformed?: (subject: string) => void;
}

/** The prefix under which one user's replies arrive. NATS lets that user subscribe to no other. */
export function inboxPrefix(user: string | undefined): string {
  return user ? `_INBOX.${user}` : "_INBOX";
}

/** A connection to NATS that, once made, reconnects for as long as it is open. */
export class Bus {
  readonly log: Log;
  readonly jetstream: JetStreamClient;
  private readonly listeners = new Set<() => void>();
  private up = true;

  private constructor(
    readonly nats: NatsConnection,
    readonly streams: JetStreamManager,
    readonly options: BusOptions,
  ) {
    this.log = options.log ?? SILENT;
    this.jetstream = nats.jetstream();
    void this.followStatus();
  }

  static async connect(options: BusOptions): Promise<Bus> {
    const { url, user, password, credsFile, caFile, certFile, keyFile, name } = options;
    const nats = await connect({
      servers: url.split(",").map((server) => server.trim()),
      name,
      user,
      pass: password,
      inboxPrefix: inboxPrefix(user),
      ...(credsFile && { authenticator: credsAuthenticator(() => readFileSync(credsFile)) }),
      ...((caFile ?? certFile) && { tls: { caFile, certFile, keyFile } }),
      timeout: 5000,
      maxReconnectAttempts: -1,
      reconnectTimeWait: 250,
      ignoreAuthErrorAbort: true,
      pingInterval: 5000,
      noAsyncTraces: true,
    });
    return new Bus(nats, await nats.jetstreamManager({ checkAPI: false }), options);
  }

  get connected(): boolean {
    return this.up && !this.nats.isClosed();
  }

  /** Calls `listener` whenever the connection drops or returns, until `signal` aborts. Messages may be lost either way. */
  onInterruption(signal: AbortSignal, listener: () => void): void {
    if (signal.aborted) return;
    this.listeners.add(listener);
    signal.addEventListener("abort", () => this.listeners.delete(listener), { once: true });
  }

  /** A request made while the connection is down is lost, and would take its whole timeout to fail. */
  async whenConnected(signal: AbortSignal): Promise<void> {
    if (this.up) return;
    await scoped(signal, (waiting, done) => {
      this.onInterruption(waiting, done);
      return untilAborted(waiting);
    });
    signal.throwIfAborted();
  }

  dropMalformed(subject: string): void {
    this.log.warn({ subject }, "dropped a malformed message");
    this.options.onMalformed?.(subject);
  }

  close(): Promise<void> {
    return this.nats.close();
  }

  private async followStatus(): Promise<void> {
    for await (const { type, data, permissionContext } of this.nats.status()) {
      if (type === Events.Error) this.log.warn({ error: data, ...permissionContext }, "NATS reported an error");
      if (type !== Events.Disconnect && type !== Events.Reconnect) continue;
      this.up = type === Events.Reconnect;
      this.log.warn({ server: data }, this.up ? "reconnected to NATS" : "lost the connection to NATS");
      for (const listener of this.listeners) listener();
    }
  }
}
