import type { Prices } from "@remuda/client";
import type { Kube } from "@remuda/core/kube";

/** How the console learns whose rights to use. */
export type SignInOptions =
  /** Those of its own kubeconfig, for whoever has the printed address. */
  | { mode: "local"; namespace: string }
  /** Those of a bearer token, which the person pastes or a proxy forwards. */
  | { mode: "token" }
  /** Those of the user that a proxy names. The proxy proves itself with `secret`. */
  | { mode: "proxy"; secret: string; userHeader: string; groupsHeader: string };

export interface ConsoleOptions {
  kube: Kube;
  /** The folder with the built pages. */
  pages: string;
  signIn: SignInOptions;
  /** Any that is free, unless given. */
  port?: number | undefined;
  /** Loopback, unless given. `all` is every address, of IPv4 and of IPv6 where there is any. */
  address?: string | undefined;
  /** The origin at which people reach it, if that is not where it listens. */
  url?: string | undefined;
  prices?: Prices | undefined;
  topologyLevels?: readonly string[] | undefined;
  /** The nodes are simulated, and every page says so. */
  simulated?: boolean | undefined;
}
