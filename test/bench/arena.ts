import { type Client, listWatch } from "@remuda/core/kube";
import type { Kind, KubeObject, Manifest } from "@remuda/core/resources";
import { type Daemon, Sandbox, type SandboxOptions, ServiceProcess } from "@remuda/sandbox";
import { quiet } from "../support/quiet.ts";

export const namespace = "default";

/** What runs the workloads in one run. */
export interface Operator {
  name: string;
  /** Remuda's, unless given. */
  crds?: Manifest[];

  /** Resolves once it reconciles, with the processes whose CPU and memory count as its own. */
  start(arena: Arena): Promise<Daemon[]>;
}

/** A fresh API server with one operator. Unless a scheduler is asked for, pods turn ready at once, on no node. */
export class Arena {
  daemons: Daemon[] = [];
  /** Remuda's, if that is the operator. */
  services: ServiceProcess[] = [];
  private readonly ending = new AbortController();

  private constructor(readonly sandbox: Sandbox) {}

  static async with<T>(operator: Operator, options: SandboxOptions, measure: (arena: Arena) => Promise<T>) {
    const arena = new Arena(
      await Sandbox.start({ scheduler: false, controllerManager: false, crds: operator.crds, ...options }),
    );
    try {
      arena.daemons = await operator.start(arena);
      return await measure(arena);
    } catch (error) {
      for (const daemon of arena.daemons) console.error(`${daemon.name}: ${daemon.log().slice(-1500)}`);
      throw error;
    } finally {
      arena.ending.abort();
      await arena.sandbox.stop();
    }
  }

  client<T extends KubeObject>(kind: Kind<T>): Client<T> {
    return this.sandbox.kube.client(kind);
  }

  create<T extends KubeObject>(kind: Kind<T>, manifest: Manifest) {
    return this.client(kind).create({ ...manifest, metadata: { ...manifest.metadata, namespace } });
  }

  /** Calls `seen` with every later state of every object of a kind. It resolves once the watch is open. */
  follow<T extends KubeObject>(kind: Kind<T>, seen: (object: T, type: string) => unknown, metadataOnly = false) {
    return new Promise<void>((resolve) => {
      const nothing = () => undefined;
      void listWatch(
        this.client(kind),
        {
          listing: nothing,
          listed: nothing,
          page: (items) => items.forEach((item) => seen(item, "ADDED")),
          changed: (events) => events.forEach(({ type, object }) => type !== "BOOKMARK" && seen(object, type)),
          connected: (is) => is && resolve(),
        },
        { log: quiet, signal: this.ending.signal, timeoutSeconds: 3600, metadataOnly },
      );
    });
  }

  /** When each key was first given by `keyOf`, for an object of the kind. */
  async timesOf<T extends KubeObject>(
    kind: Kind<T>,
    keyOf: (object: T) => string | false | undefined,
    metadataOnly = false,
  ) {
    const times = new Map<string, number>();
    const note = (key: string | false | undefined) => key && !times.has(key) && times.set(key, performance.now());
    await this.follow(kind, (object) => note(keyOf(object)), metadataOnly);
    return times;
  }
}
