/** One entry of a `Status` object's `details.causes`. */
export interface StatusCause {
  reason?: string | undefined;
  field?: string | undefined;
}

/** The API server answered with a failure. */
export class ApiError extends Error {
  override readonly name = "ApiError";

  constructor(
    readonly code: number,
    readonly reason: string,
    message: string,
    readonly causes: readonly StatusCause[] = [],
  ) {
    super(message);
  }
}

export function isNotFound(error: unknown): error is ApiError & { code: 404 } {
  return error instanceof ApiError && error.code === 404;
}

export function isForbidden(error: unknown): error is ApiError & { code: 403 } {
  return error instanceof ApiError && error.code === 403;
}

export function isAlreadyExists(error: unknown): error is ApiError & { reason: "AlreadyExists" } {
  return error instanceof ApiError && error.reason === "AlreadyExists";
}

/** A resourceVersion or UID precondition failed: the caller acted on an old copy. */
export function isConflict(error: unknown): error is ApiError & { reason: "Conflict" } {
  return error instanceof ApiError && error.reason === "Conflict";
}

/** Nothing more can be created in the namespace, which is being deleted. */
export function isNamespaceTerminating(error: unknown): boolean {
  return error instanceof ApiError && error.causes.some(({ reason }) => reason === "NamespaceTerminating");
}

/** The version asked for is no longer in the API server's history. */
export function isExpired(error: unknown): error is ApiError & { code: 410 } {
  return error instanceof ApiError && error.code === 410;
}

/** The process may not write now, because it does not lead or its caches are out of sync. */
export class Fenced extends Error {
  override readonly name = "Fenced";
}

/** Whether an error says nothing about the object itself: an outage, a race or a lost lease. */
export function isTransient(error: unknown): boolean {
  if ([Fenced, Unreachable, NoCredentials].some((type) => error instanceof type) || isConflict(error)) return true;
  return error instanceof ApiError && [401, 429, 502, 503, 504].includes(error.code);
}

/** No complete answer came. A write may or may not have happened. */
export class Unreachable extends Error {
  override readonly name = "Unreachable";
}

/** For `.catch(ignore(isNotFound))`: gives undefined for an error that one of `expected` recognises, and throws any other. */
export function ignore(...expected: ((error: unknown) => boolean)[]): (error: unknown) => undefined {
  return (error) => {
    if (!expected.some((recognises) => recognises(error))) throw error;
  };
}

/** The kubeconfig's credentials could not be had: a file is missing, or a plugin failed. No request was sent. */
export class NoCredentials extends Error {
  override readonly name = "NoCredentials";
}
