import { useSyncExternalStore } from "react";
import type { Answer, PageMessage, ServerMessage, SignInMode } from "../../src/protocol.ts";
import { readToken } from "./token.ts";

export type Status = { is: "connecting" | "live" | "lost" } | { is: "refused"; mode: SignInMode; message: string };

export interface Subscriber {
  view: string;
  params: unknown;
  /** Called before the first answer on each connection, which holds everything anew. */
  begin(): void;
  receive(answer: Answer): void;
}

const RETRY_MS = 1000;
/** Four of the server's heartbeats. */
const SILENCE_MS = 20_000;

/** The connection to the console's server. It is made again whenever it breaks, with every subscription. */
class Live {
  status: Status = { is: "connecting" };
  private socket: WebSocket | undefined;
  private timer: number | undefined;
  private lastId = 0;
  private readonly subscribers = new Map<number, Subscriber>();
  private readonly listeners = new Set<() => void>();

  connect(): void {
    this.drop();
    const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}/api/live`);
    this.socket = socket;
    socket.onopen = () => this.send({ type: "hello", token: readToken() });
    // The server is the one that served this page.
    socket.onmessage = ({ data }) => this.receive(JSON.parse(data) as ServerMessage);
    socket.onclose = () => this.lose();
    this.after(SILENCE_MS, () => this.lose());
  }

  subscribe(subscriber: Subscriber): () => void {
    const id = ++this.lastId;
    this.subscribers.set(id, subscriber);
    if (this.status.is === "live") this.open(id, subscriber);
    return () => {
      this.subscribers.delete(id);
      if (this.status.is === "live") this.send({ type: "close", id });
    };
  }

  readonly onStatus = (listener: () => void): (() => void) => {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  };

  private receive(message: ServerMessage): void {
    this.after(SILENCE_MS, () => this.lose());
    if (message.type === "welcome") {
      for (const [id, subscriber] of this.subscribers) this.open(id, subscriber);
      this.become({ is: "live" });
    } else if (message.type === "refused") {
      this.drop();
      this.become({ is: "refused", mode: message.mode, message: message.message });
    } else if (message.type !== "heartbeat") this.subscribers.get(message.id)?.receive(message);
  }

  private open(id: number, subscriber: Subscriber): void {
    subscriber.begin();
    this.send({ type: "open", id, view: subscriber.view, params: subscriber.params });
  }

  private lose(): void {
    this.drop();
    this.become({ is: "lost" });
    this.after(RETRY_MS, () => this.connect());
  }

  private drop(): void {
    clearTimeout(this.timer);
    if (this.socket) Object.assign(this.socket, { onopen: null, onmessage: null, onclose: null }).close();
    this.socket = undefined;
  }

  private after(ms: number, act: () => void): void {
    clearTimeout(this.timer);
    this.timer = window.setTimeout(act, ms);
  }

  private send(message: PageMessage): void {
    if (this.socket?.readyState === WebSocket.OPEN) this.socket.send(JSON.stringify(message));
  }

  private become(status: Status): void {
    this.status = status;
    for (const listener of this.listeners) listener();
  }
}

export const live = new Live();

export function useStatus(): Status {
  return useSyncExternalStore(live.onStatus, () => live.status);
}
