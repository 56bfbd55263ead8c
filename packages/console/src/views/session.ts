import { canI, findKind, isHeld, leaseOf, listedKinds, whoAmI } from "@remuda/client";
import { ignore, isForbidden } from "@remuda/core/kube";
import { Namespace, TrainJob } from "@remuda/core/resources";
import { z } from "zod";
import type { SignInMode } from "../protocol.ts";
import { namespaceName, type View } from "./view.ts";

const nothing = z.object({});

export interface Session {
  user: string | undefined;
  mode: SignInMode;
  simulated: boolean;
  /** Whether they may list the workloads of every namespace. */
  seesAll: boolean;
  namespace: string | undefined;
  /** Those that are known to exist. Few users may list them. */
  namespaces: string[];
}

export const session: View<typeof nothing, Session> = {
  params: nothing,
  everyMs: 60_000,
  async read({ kube, viewer: { namespace }, options }) {
    const [user, seesAll, all] = await Promise.all([
      whoAmI(kube).catch(ignore(isForbidden)),
      canI(kube, "list", TrainJob),
      kube.client(Namespace).list().catch(ignore(isForbidden)),
    ]);
    const namespaces = all?.items.map(({ metadata }) => metadata.name) ?? (namespace ? [namespace] : []);
    return { user, mode: options.signIn.mode, simulated: options.simulated ?? false, seesAll, namespace, namespaces };
  },
};

const SERVICES = ["watcher", "ray", "training", "gpu", "gc"] as const;

export interface Health {
  /** The services that have run and have no leader now. Undefined for a user who may not read Leases. */
  down: (typeof SERVICES)[number][] | undefined;
}

/** It fails while the API server does not answer. */
export const health: View<typeof nothing, Health> = {
  params: nothing,
  everyMs: 1000,
  async read({ kube }) {
    await kube.transport.text({ method: "GET", path: "/version", timeoutMs: 10_000 });
    const leases = await Promise.all(SERVICES.map((name) => leaseOf(kube, name))).catch(ignore(isForbidden));
    // Any other service may be switched off.
    return { down: leases && SERVICES.filter((name, i) => (leases[i] ? !isHeld(leases[i]) : name === "watcher")) };
  },
};

const rightsParams = z.object({ namespace: namespaceName, kind: z.string() });

export const rights: View<typeof rightsParams, Record<"create" | "patch" | "delete", boolean>> = {
  params: rightsParams,
  everyMs: 30_000,
  async read({ kube }, { namespace, kind }) {
    const may = (verb: string): Promise<boolean> => canI(kube, verb, findKind(kind, listedKinds), namespace);
    const [create, patch, remove] = await Promise.all([may("create"), may("patch"), may("delete")]);
    return { create, patch, delete: remove };
  },
};
