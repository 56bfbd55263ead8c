import { ApiError, Unreachable } from "@remuda/core/kube";
import { messageOf } from "@remuda/core/resources";
import { z } from "zod";
import type { Failure } from "./protocol.ts";

/** A failure that the console itself has classed. */
export class Refusal extends Error {
  constructor(
    readonly kind: Failure["kind"],
    message: string,
    readonly fields?: Failure["fields"],
  ) {
    super(message);
  }
}

export function invalidFields(fields: Record<string, string>): Refusal {
  const each = Object.entries(fields).map(([field, message]) => `${field}: ${message}`);
  return new Refusal("invalid", each.join("; "), fields);
}

const BY_CODE = new Map<number, Failure["kind"]>([
  [400, "invalid"],
  [401, "credentials"],
  [403, "forbidden"],
  [404, "notFound"],
  [422, "invalid"],
  [503, "unreachable"],
]);

export function failureOf(error: unknown): Failure {
  if (error instanceof Refusal) return { kind: error.kind, message: error.message, fields: error.fields };
  if (error instanceof z.ZodError)
    return failureOf(
      invalidFields(Object.fromEntries(error.issues.map(({ path, message }) => [path.join("."), message]))),
    );
  const message = messageOf(error);
  if (error instanceof ApiError) return { kind: BY_CODE.get(error.code) ?? "other", message };
  if (error instanceof Unreachable) return { kind: "unreachable", message };
  return { kind: error instanceof Error && error.cause ? failureOf(error.cause).kind : "other", message };
}

/** Runs `read`, and blames a field for what it throws, unless the fault is the connection's. */
export async function inField<T>(field: string, read: () => T | Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    const { kind, message } = failureOf(error);
    if (kind === "unreachable" || kind === "credentials") throw error;
    // The command puts a flag's name first. A form shows the message at the field instead.
    throw invalidFields({ [field]: message.replace(/^--[a-z-]+: /, "") });
  }
}
