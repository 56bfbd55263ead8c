import type { IncomingHttpHeaders } from "node:http";
import { impersonating, whoAmI, withToken } from "@remuda/client";
import { ApiError, ignore, type Kube } from "@remuda/core/kube";
import { Refusal } from "../failure.ts";
import { WatchedLists } from "../live/watched-lists.ts";
import type { SignInOptions } from "../options.ts";
import { isSecret, newSecret } from "./secret.ts";
import type { Viewer } from "./viewer.ts";

export const PROXY_SECRET_HEADER = "x-remuda-proxy-secret";
const FORGET_AFTER_MS = 60_000;

const isUnauthorized = (error: unknown): boolean => error instanceof ApiError && error.code === 401;

/** Decides whose rights a request has. */
export class SignIn {
  /** What the printed address carries. It counts only in the local mode. */
  readonly localToken = newSecret();
  private readonly viewers = new Map<string, { viewer: Viewer; seenAt: number }>();
  private checksTokens = false;

  constructor(
    private readonly kube: Kube,
    private readonly options: SignInOptions,
  ) {}

  /** `sent` is a token that the page gave, where it cannot set a header. It throws a `Refusal` for a stranger. */
  async viewerOf(headers: IncomingHttpHeaders, sent?: string): Promise<Viewer> {
    const { options } = this;
    const token = /^Bearer (.+)$/i.exec(headers.authorization ?? "")?.[1] ?? sent;
    if (options.mode === "token") return this.byToken(token);
    if (options.mode === "proxy") return this.byProxy(headers, options);
    if (!isSecret(token, this.localToken)) throw new Refusal("signIn", "This page does not have the console's token.");
    return this.remembered("", this.kube, options.namespace);
  }

  close(): void {
    for (const { viewer } of this.viewers.values()) viewer.lists.close();
  }

  private async byToken(token: string | undefined): Promise<Viewer> {
    if (!token) throw new Refusal("signIn", "");
    if (!/^[!-~]+$/.test(token)) throw new Refusal("signIn", "A token is one word, with no spaces or line breaks.");
    await this.refuseOwnCertificate();
    const kube = withToken(this.kube, token);
    const user = await whoAmI(kube).catch(ignore(isUnauthorized));
    if (!user) throw new Refusal("signIn", "The API server does not accept this token. It may have expired.");
    return this.remembered(token, kube, /^system:serviceaccount:([^:]+):/.exec(user)?.[1]);
  }

  /** The API server goes by a client certificate before any token, and would give everyone the console's own rights. */
  private async refuseOwnCertificate(): Promise<void> {
    if (this.checksTokens) return;
    const user = await whoAmI(withToken(this.kube, newSecret())).catch(ignore(isUnauthorized));
    if (user)
      throw new Refusal(
        "signIn",
        `The console's own kubeconfig makes every visitor ${user}. Give it one with no client certificate.`,
      );
    this.checksTokens = true;
  }

  private byProxy(headers: IncomingHttpHeaders, options: SignInOptions & { mode: "proxy" }): Viewer {
    const read = (name: string): string | undefined => headers[name.toLowerCase()]?.toString().trim();
    if (!isSecret(read(PROXY_SECRET_HEADER), options.secret))
      throw new Refusal("signIn", "This request did not come through the sign-in proxy.");
    const user = read(options.userHeader);
    if (!user) throw new Refusal("signIn", `The sign-in proxy named no user in ${options.userHeader}.`);
    // An identity provider's group must not be able to pass for one of Kubernetes' own, such as system:masters.
    const isBuiltIn = (name: string): boolean => name.startsWith("system:");
    if (isBuiltIn(user)) throw new Refusal("signIn", `The console does not act as ${user}, which is Kubernetes' own.`);
    const named = (read(options.groupsHeader) ?? "").split(",").map((group) => group.trim());
    const groups = named.filter((group) => group && !isBuiltIn(group));
    return this.remembered(JSON.stringify([user, groups]), impersonating(this.kube, user, groups), undefined);
  }

  private remembered(identity: string, kube: Kube, namespace: string | undefined): Viewer {
    for (const [key, { viewer, seenAt }] of this.viewers) {
      if (key === identity || !viewer.lists.isEmpty || performance.now() - seenAt < FORGET_AFTER_MS) continue;
      viewer.lists.close();
      this.viewers.delete(key);
    }
    const viewer = this.viewers.get(identity)?.viewer ?? {
      kube,
      namespace,
      lists: new WatchedLists(kube, this.options.mode === "local"),
    };
    this.viewers.set(identity, { viewer, seenAt: performance.now() });
    return viewer;
  }
}
