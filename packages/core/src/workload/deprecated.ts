import type { PodSet } from "./booking.ts";
import { type CardRequest, cardRequestsOf } from "./card-requests.ts";

/** @deprecated Use `PodSet`. */
export type GangGroup = PodSet;
/** @deprecated Use `CardRequest`. */
export type Seat = CardRequest;
/** @deprecated Use `cardRequestsOf`. */
export const seatsOf: typeof cardRequestsOf = cardRequestsOf;
