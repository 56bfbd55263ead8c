import type { BookingFacts } from "./booking.ts";
import { type CardRequest, cardRequestsOf } from "./card-requests.ts";
import type { PodSet } from "./pod-set.ts";

/** @deprecated Use `PodSet`. */
export type GangGroup = PodSet;
/** @deprecated Use `CardRequest`. */
export type Seat = CardRequest;
/** @deprecated Use `cardRequestsOf`. */
export const seatsOf: typeof cardRequestsOf = cardRequestsOf;

/** @deprecated Use `BookingFacts`. */
export type Circumstances = BookingFacts;
