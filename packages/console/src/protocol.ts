// What the server and the pages say to each other. The pages import only types from the server.
import { z } from "zod";

export interface Failure {
  /** `signIn` is the console's own refusal, and `credentials` the API server's. */
  kind: "signIn" | "credentials" | "forbidden" | "notFound" | "unreachable" | "invalid" | "other";
  message: string;
  /** By the name of a form's field, what is wrong with it. */
  fields?: Record<string, string> | undefined;
}

const id = z.int();

export const pageMessage = z.discriminatedUnion("type", [
  z.object({ type: z.literal("hello"), token: z.string().optional() }),
  z.object({ type: z.literal("open"), id, view: z.string(), params: z.unknown() }),
  z.object({ type: z.literal("close"), id }),
]);
export type PageMessage = z.infer<typeof pageMessage>;

/** A view's value. Of its `items`, if it has any, only those that have changed are sent again. */
export interface Update {
  value: object;
  items?: { changed: Item[] /** Absent if it is as it was. */; order?: string[] | undefined } | undefined;
}

export interface Item {
  key: string;
}

/** Its time in epoch milliseconds, its replica and its text. */
export type Line = [time: number, replica: string, text: string];

export interface LogBatch {
  lines: Line[];
  notes: string[];
  /** No more will come. */
  done: boolean;
}

/** What one subscription is told. */
export type Answer =
  ({ type: "update" } & Update) | ({ type: "log" } & LogBatch) | { type: "failure"; failure: Failure };

export type SignInMode = "local" | "token" | "proxy";

export type ServerMessage =
  | { type: "welcome" }
  | { type: "refused"; mode: SignInMode; message: string }
  | { type: "heartbeat" }
  | (Answer & { id: number });
