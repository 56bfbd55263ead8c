/** An annotation on a workload: the Kubernetes user who created it. The webhook overwrites whatever a client sends. */
export const SUBMITTED_BY = "remuda.dev/submitted-by";

/** A label on each job of a sweep: the sweep's name. */
export const SWEEP = "remuda.dev/sweep";
/** An annotation on each job of a sweep: its number, from 0. Jobs start in this order. */
export const SWEEP_INDEX = "remuda.dev/sweep-index";
/** An annotation on each job of a sweep: its values, as a JSON object. */
export const SWEEP_VALUES = "remuda.dev/sweep-values";
/** An annotation on each job of a sweep: how many of the sweep's jobs may be under way at once. */
export const SWEEP_MAX_RUNNING = "remuda.dev/sweep-max-running";
/** An annotation on a suspended job of a sweep. The gc service resumes the job when the sweep has room. */
export const SWEEP_WAITING = "remuda.dev/sweep-waiting";

/** Labels on a record: the times, in epoch seconds, between which its entries lie. Selectors compare them with < and >. */
export const RECORD_FROM = "remuda.dev/from";
export const RECORD_UNTIL = "remuda.dev/until";
/** The value of `RECORD_UNTIL` on a usage record with a period that has not ended. */
export const STILL_OPEN = 99_999_999_999;
/** A label on a record: when it was last written, in epoch seconds. */
export const RECORD_WRITTEN = "remuda.dev/written";
/** A label on a record: the namespace that it tells of. */
export const RECORD_NAMESPACE = "remuda.dev/namespace";
