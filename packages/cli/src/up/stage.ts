import type { Nats, ServiceProcess, Workspace } from "@remuda/sandbox";

/** What each step of `remuda up` is given. */
export interface Stage {
  /** Aborts on Ctrl-C, or when a service dies. */
  signal: AbortSignal;
  say: (line: string) => void;
  /** Steps are undone last first. */
  defer: (cleanUp: () => Promise<void>) => void;
}

/** NATS and the five services, started and not yet ready. */
export interface Plane {
  workspace: Workspace;
  kubeconfig: string;
  nats: Nats;
  services: ServiceProcess[];
}
