import type { Kind, KubeObject } from "../resources/index.ts";
import { Client } from "./client.ts";
import { type ClusterAccess, Credentials } from "./credentials.ts";
import { Transport, type TransportOptions } from "./transport.ts";

/** The way to one API server: `kube.client(Pod).get({ namespace, name })`. */
export class Kube {
  constructor(readonly transport: Transport) {}

  static connect(access: ClusterAccess, options: TransportOptions): Kube {
    return new Kube(new Transport(new Credentials(access), options));
  }

  client<T extends KubeObject>(kind: Kind<T>): Client<T> {
    return new Client(kind, this.transport);
  }

  /** The same server, with every write checked by `fence` first. */
  fenced(fence: () => void): Kube {
    const outer = this.transport.options.fence;
    return new Kube(
      this.transport.with({
        fence: () => {
          outer?.();
          fence();
        },
      }),
    );
  }

  /** The same server, with `observer` told of every answer. */
  observed(observer: (method: string, code: number) => unknown): Kube {
    const outer = this.transport.options.onResponse;
    return new Kube(
      this.transport.with({
        onResponse: (method, code) => {
          outer?.(method, code);
          observer(method, code);
        },
      }),
    );
  }

  close(): void {
    this.transport.credentials.close();
  }
}
