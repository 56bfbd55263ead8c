import type { IncomingMessage } from "node:http";
import { parseJson } from "@remuda/core/resources";
import type { WebSocket } from "ws";
import type { SignIn } from "../access/sign-in.ts";
import type { Viewer } from "../access/viewer.ts";
import { failureOf } from "../failure.ts";
import { keepCurrent, type Send } from "../live/keep-current.ts";
import { streamLog } from "../live/log-stream.ts";
import type { ConsoleOptions } from "../options.ts";
import { type PageMessage, pageMessage, type ServerMessage } from "../protocol.ts";
import { views } from "../views/index.ts";
import type { View } from "../views/view.ts";

const HEARTBEAT_MS = 5000;
/** A proxy vouches for a person only when a connection opens. */
const LONGEST_PROXIED_MS = 3_600_000;
const MOST_SUBSCRIPTIONS = 32;

const byName = new Map<string, View>(Object.entries(views));

/** One page's WebSocket, which carries all that it follows. A browser allows only six requests to a server at once. */
export class Connection {
  private viewer: Viewer | undefined;
  private hasGreeted = false;
  private readonly subscriptions = new Map<number, AbortController>();

  constructor(
    private readonly socket: WebSocket,
    private readonly request: IncomingMessage,
    private readonly signIn: SignIn,
    private readonly options: ConsoleOptions,
  ) {
    const opened = performance.now();
    const heartbeat = setInterval(() => {
      const most = !this.viewer ? 12 * HEARTBEAT_MS : options.signIn.mode === "proxy" ? LONGEST_PROXIED_MS : Infinity;
      if (performance.now() - opened > most) socket.close();
      else void this.send({ type: "heartbeat" });
    }, HEARTBEAT_MS);
    socket.on("error", () => socket.terminate());
    socket.on("close", () => {
      clearInterval(heartbeat);
      for (const subscription of this.subscriptions.values()) subscription.abort();
    });
    socket.on("message", (data: Buffer) => this.receive(parseJson(pageMessage, data.toString())));
  }

  private receive(message: PageMessage | undefined): void {
    const { viewer } = this;
    if (message?.type === "hello" && !this.hasGreeted) return void this.greet(message.token);
    if (!message || message.type === "hello" || !viewer) return this.socket.close(1008);
    this.subscriptions.get(message.id)?.abort();
    this.subscriptions.delete(message.id);
    if (message.type === "open") void this.open(viewer, message);
  }

  private async greet(token: string | undefined): Promise<void> {
    this.hasGreeted = true;
    try {
      this.viewer = await this.signIn.viewerOf(this.request.headers, token);
      await this.send({ type: "welcome" });
    } catch (error) {
      const { kind, message } = failureOf(error);
      // After any other failure, the page tries again with the same token.
      if (kind === "signIn") await this.send({ type: "refused", mode: this.options.signIn.mode, message });
      this.socket.close();
    }
  }

  private async open(viewer: Viewer, { id, view: name, params }: PageMessage & { type: "open" }): Promise<void> {
    if (this.subscriptions.size >= MOST_SUBSCRIPTIONS) return this.socket.close(1008);
    const subscription = new AbortController();
    const { signal } = subscription;
    this.subscriptions.set(id, subscription);
    const send: Send = async (answer) => {
      // The token has expired. On its next connection the page is asked for another, or a proxy brings one.
      const hasExpired = answer.type === "failure" && answer.failure.kind === "credentials";
      if (hasExpired && this.options.signIn.mode === "token") this.socket.close();
      else if (!signal.aborted) await this.send({ ...answer, id });
    };
    const view = byName.get(name);
    if (view) await keepCurrent(view, params, { viewer, options: this.options }, send, signal);
    else if (name === "log") await streamLog(viewer.kube, params, send, signal);
    else
      await send({
        type: "failure",
        failure: { kind: "invalid", message: `view: there is no ${name}; reload the page` },
      });
  }

  private send(message: ServerMessage): Promise<void> {
    return new Promise((resolve) => this.socket.send(JSON.stringify(message), () => resolve()));
  }
}
