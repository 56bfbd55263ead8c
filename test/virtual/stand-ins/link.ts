import type { IncomingMessage } from "node:http";
import { ApiError, type Request, Transport, type TransportOptions, Unreachable } from "@remuda/core/kube";
import type { Actor, Clock } from "../clock.ts";
import type { Random } from "../random.ts";

/** What a link does to requests, as probabilities for each. */
export interface Trouble {
  /** It is answered with 503 or 500, and not carried out. */
  refused?: number;
  /** It is carried out, and the connection then breaks. */
  replyLost?: number;
  /** The connection breaks, and it is carried out up to `LATE_MS` later. */
  late?: number;
  /** It takes up to `SLOW_MS` in each direction. */
  slow?: number;
}

/** What becomes of one write. */
export interface Fate {
  /** On its way to the API server. */
  heldUpMs: number;
  /** When the process gives up waiting for the answer. */
  breaksAfterMs?: number;
}

export const LATE_MS = 20_000;
const SLOW_MS = 3000;

/** A stand-in for the network between one process and the API server. Requests overtake each other. */
export class Link {
  trouble: Trouble = {};
  /** Runs once, as the process sends its next write that `matches`. */
  trap: { matches: (request: Request) => boolean; spring: () => Fate } | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly random: Random,
    private readonly actor: Actor,
    private readonly serve: (request: Request) => unknown,
  ) {}

  transport(options: TransportOptions): Transport {
    return new LinkTransport(this, options);
  }

  send(request: Request) {
    const { clock, random, actor, trouble } = this;
    const sent = { ...request, body: request.body && JSON.parse(JSON.stringify(request.body)) };
    const happens = (probability = 0) => probability > 0 && random.chance(probability);
    const delay = () => random.between(1, happens(trouble.slow) ? SLOW_MS : random.chance(0.05) ? 100 : 10);
    const { heldUpMs = 0, breaksAfterMs } = this.springTrap(request) ?? {};

    return new Promise<unknown>((resolve, reject) => {
      const fail = (error: unknown) => clock.after(delay(), () => reject(error), actor);
      const carryOut = () => {
        try {
          return { answer: this.serve(sent) };
        } catch (error) {
          if (!(error instanceof ApiError)) throw error;
          return { error };
        }
      };
      if (happens(trouble.refused)) return void fail(new ApiError(random.pick([500, 503]), "", "injected"));
      if (breaksAfterMs) clock.after(breaksAfterMs, () => reject(new Unreachable("injected: no answer")), actor);
      const isLate = happens(trouble.late);
      if (isLate || happens(trouble.replyLost)) {
        clock.after(isLate ? random.between(1, LATE_MS) : 0, carryOut);
        return void fail(new Unreachable("injected: the connection broke"));
      }
      clock.after(delay() + heldUpMs, () => {
        const { answer, error } = carryOut();
        if (error) fail(error);
        else clock.after(delay(), () => resolve(answer), actor);
      });
    });
  }

  private springTrap(request: Request) {
    const { trap } = this;
    if (request.method === "GET" || !trap?.matches(request)) return undefined;
    this.trap = undefined;
    return trap.spring();
  }
}

class LinkTransport extends Transport {
  constructor(
    private readonly link: Link,
    options: TransportOptions,
  ) {
    // Only `send` uses the credentials.
    super(undefined as never, options);
  }

  override with(options: Partial<TransportOptions>) {
    return new LinkTransport(this.link, { ...this.options, ...options });
  }

  override async json(request: Request) {
    if (request.method !== "GET") this.options.fence?.();
    return this.link.send(request);
  }

  /** The gpu service opens `/version` for the server's time, and reads nothing but that header. */
  override async send({ path }: Request) {
    if (path !== "/version") throw new Error(`the stand-in link cannot stream ${path}`);
    const answer = {
      statusCode: 200,
      headers: { date: await this.link.send({ method: "GET", path }) },
      resume: () => answer,
    };
    return answer as unknown as IncomingMessage;
  }
}
