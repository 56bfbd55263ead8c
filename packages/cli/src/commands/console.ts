import { readPrice } from "@remuda/client";
import type { ConsoleOptions, RunningConsole, SignInOptions } from "@remuda/console";
import { untilAborted } from "@remuda/core/kube";
import { projectFile } from "@remuda/sandbox";
import { inFlag } from "../program/options.ts";
import type { Session } from "../session.ts";

interface Options {
  port?: number;
  signIn: SignInOptions["mode"];
  address?: string;
  url?: string;
  userHeader: string;
  groupsHeader: string;
  price?: string[];
  topologyLevels?: string;
}

const SHORTEST_SECRET = 16;

/** The other commands start sooner without the server's code. */
export async function openConsole(options: Omit<ConsoleOptions, "pages">): Promise<RunningConsole> {
  const { startConsole } = await import("@remuda/console");
  return startConsole({ ...options, pages: projectFile("packages/console/dist") });
}

export async function serveConsole(session: Session, options: Options): Promise<void> {
  const { port, address, url, price = [] } = options;
  if (port !== undefined && port > 65_535) throw new Error(`--port: ${port} must be at most 65535`);
  if (url !== undefined && !(/^https?:\/\/[^/?#]+\/?$/.test(url) && URL.canParse(url)))
    throw new Error(`--url: "${url}" must be an origin with no path, such as https://remuda.example.com`);
  const running = await openConsole({
    signIn: signInOf(session, options),
    prices: new Map(price.map((text) => inFlag("--price", () => readPrice(text)))),
    topologyLevels: options.topologyLevels?.split(",").map((level) => level.trim()),
    kube: session.kube,
    port,
    address,
    url,
  });
  const stopping = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"]) process.on(name, () => stopping.abort());
  console.log(`The console is at ${running.link}`);
  if (options.signIn === "local") console.log("Whoever has that address acts with your rights. Ctrl-C stops it.");
  await untilAborted(stopping.signal);
  await running.close();
}

function signInOf(session: Session, { signIn: mode, address, url, userHeader, groupsHeader }: Options): SignInOptions {
  if (mode === "local") {
    if (address ?? url)
      throw new Error(
        `${address ? "--address" : "--url"} needs --sign-in token or proxy, since the local console has your own rights`,
      );
    return { mode, namespace: session.options.namespace ?? session.contextNamespace };
  }
  if (mode === "token") return { mode };
  const secret = process.env.REMUDA_PROXY_SECRET?.trim() ?? "";
  if (secret.length < SHORTEST_SECRET)
    throw new Error(
      `REMUDA_PROXY_SECRET: must hold at least ${SHORTEST_SECRET} characters, which the proxy sends in X-Remuda-Proxy-Secret`,
    );
  return { mode, secret, userHeader, groupsHeader };
}
