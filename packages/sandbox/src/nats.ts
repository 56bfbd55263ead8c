import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { type BusOptions, type NatsUser, natsAccounts } from "@remuda/core/events";
import type { Daemon } from "./daemon.ts";
import { freePort } from "./ports.ts";
import { findProgram } from "./programs/programs.ts";
import { projectFile, type ServiceName } from "./project.ts";
import type { Workspace } from "./workspace.ts";

export interface NatsOptions {
  /** 3 makes a cluster. */
  servers?: number;
  /** False runs it with no accounts and no credentials. */
  accounts?: boolean;
  maxStoreBytes?: number;
  /** Given the port on which a server of a cluster takes routes, gives the port that the others are to dial. */
  routeVia?: (port: number) => Promise<number>;
  /** For NATS 2.14 and later. */
  featureFlags?: Record<string, boolean>;
}

export interface NatsServer {
  port: number;
  daemon: Daemon;
  /** JetStream's folder. */
  store: string;
  /** Resolves when it serves, after any start. */
  ready(): Promise<void>;
}

/** Unrestricted users, with which tests look into both accounts. */
const ADMINS = [
  { account: "STATE", user: "admin-state" },
  { account: "EVENTS", user: "admin-events" },
];

/** NATS with JetStream, with the accounts and permissions that the Helm chart gives it. */
export class Nats {
  readonly servers: NatsServer[] = [];
  private readonly passwords = new Map<string, string>();

  static async start(workspace: Workspace, options: NatsOptions = {}): Promise<Nats> {
    const { servers = 1, accounts = true, maxStoreBytes, featureFlags } = options;
    const nats = new Nats();
    const program = await findProgram("nats-server", workspace);
    const security = accounts ? { accounts: nats.accounts() } : {};
    const ports: Record<"port" | "route" | "http", number>[] = [];
    while (ports.length < servers)
      ports.push({ port: await freePort(), route: await freePort(), http: await freePort() });
    const dialled = await Promise.all(ports.map(async ({ route }) => options.routeVia?.(route) ?? route));
    const routes = dialled.map((port) => `nats://127.0.0.1:${port}`);

    for (const [i, { port, route, http }] of ports.entries()) {
      const name = servers > 1 ? `nats-${i}` : "nats";
      const store = workspace.path(name);
      const routing = {
        listen: `127.0.0.1:${route}`,
        advertise: `127.0.0.1:${dialled[i]}`,
        routes,
        no_advertise: true,
      };
      const config = workspace.write(`${name}.conf`, {
        server_name: name,
        listen: `127.0.0.1:${port}`,
        http: `127.0.0.1:${http}`,
        jetstream: { store_dir: store, max_file_store: maxStoreBytes },
        ...(servers > 1 && { cluster: { name: "remuda", ...routing } }),
        feature_flags: featureFlags,
        ...security,
      });
      const daemon = workspace.spawn(name, { command: [program, "--config", config], env: { GOMEMLIMIT: "200MiB" } });
      const healthy = async (): Promise<boolean> => (await fetch(`http://127.0.0.1:${http}/healthz`)).ok;
      nats.servers.push({ port, daemon, store, ready: () => daemon.until("to be ready", healthy, workspace.signal) });
    }
    await Promise.all(nats.servers.map((server) => server.ready()));
    return nats;
  }

  get url(): string {
    return this.servers.map(({ port }) => `nats://127.0.0.1:${port}`).join(",");
  }

  /** For `Bus.connect`: `integration`, `<service>`, `<service>-events`, `admin-state` or `admin-events`. */
  access(user: string): BusOptions {
    const password = this.passwords.get(user);
    return { url: this.url, ...(password && { user, password }) };
  }

  settingsFor(service: ServiceName): Record<string, string | undefined> {
    const [state, events] = [this.access(service), this.access(`${service}-events`)];
    return {
      NATS_URL: this.url,
      NATS_USER: state.user,
      NATS_PASSWORD: state.password,
      NATS_EVENTS_USER: events.user,
      NATS_EVENTS_PASSWORD: events.password,
      STREAM_REPLICAS: String(this.servers.length),
    };
  }

  private accounts(): object {
    const folder = projectFile("deploy/helm/remuda/nats-users");
    const declared = readdirSync(folder).flatMap((file): NatsUser[] =>
      JSON.parse(readFileSync(`${folder}/${file}`, "utf8")),
    );
    const users = [...declared, ...ADMINS];
    for (const { user } of users) this.passwords.set(user, randomBytes(16).toString("hex"));
    const usersOf = (name: string): object[] =>
      users
        .filter(({ account }) => account === name)
        .map(({ account: _, ...each }) => ({ ...each, password: this.passwords.get(each.user) }));
    return Object.fromEntries(
      Object.entries(natsAccounts).map(([name, account]) => [name, { ...account, users: usersOf(name) }]),
    );
  }
}
