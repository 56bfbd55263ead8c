import type { Kind } from "../resources/index.ts";
import type { Question } from "./rpc.ts";
import type { EventFilter } from "./subjects.ts";

/** All that one service publishes and consumes over NATS. Its permissions and the docs' table are generated from this. */
export interface Messaging {
  service: string;
  /** The kinds that it reads from the mirror, as `stateMessage`. Its factory serves no others. */
  consumesState?: readonly Kind[];
  publishesState?: readonly Kind[];
  /** The events that it reads and publishes, as `remudaEvent`. */
  consumesEvents?: readonly EventFilter[];
  publishesEvents?: readonly EventFilter[];
  /** What it answers beside `statusQuestion`. */
  answers?: readonly Question[];
  /** What it asks of other services. */
  asks?: readonly Question[];
}
