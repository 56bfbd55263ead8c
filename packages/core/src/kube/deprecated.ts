import type { ResponseObserver } from "./client.ts";

/** @deprecated Use `ResponseObserver`. */
export type Witness<T> = ResponseObserver<T>;
