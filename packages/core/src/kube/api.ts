import { z } from "zod";
import type { Kind, KubeObject } from "../resources/index.ts";
import { bareKind } from "../resources/index.ts";
import { Client } from "./client.ts";
import { type ClusterAccess, Credentials } from "./credentials.ts";
import { Transport, type TransportOptions } from "./transport.ts";

const resourceList = z.object({
  resources: z.array(z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean() })),
});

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
    const both = (): void => {
      outer?.();
      fence();
    };
    return new Kube(this.transport.with({ fence: both }));
  }

  /** The same server, with `observer` told of every answer. */
  observed(observer: (method: string, code: number) => unknown): Kube {
    const outer = this.transport.options.onResponse;
    const onResponse = (method: string, code: number): void => {
      outer?.(method, code);
      observer(method, code);
    };
    return new Kube(this.transport.with({ onResponse }));
  }

  /** The kinds that the server has in one API version. They are read live, and with no schema. */
  async discover(apiVersion: string): Promise<Kind[]> {
    const path = `/${apiVersion.includes("/") ? "apis" : "api"}/${apiVersion}`;
    const { resources } = resourceList.parse(await this.transport.json({ method: "GET", path }));
    return resources
      .filter(({ name }) => !name.includes("/"))
      .map(({ kind, name, namespaced }) => ({ ...bareKind(apiVersion, kind, name, "none"), namespaced }));
  }

  close(): void {
    this.transport.credentials.close();
  }
}
