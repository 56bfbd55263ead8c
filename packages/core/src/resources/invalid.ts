import type { z } from "zod";

/** A mistake in what the user wrote. Trying again cannot help, so it is reported and left until the object changes. */
export class InvalidSpec extends Error {
  override readonly name = "InvalidSpec";

  constructor(
    readonly field: string,
    readonly problem: string,
  ) {
    super(`${field}: ${problem}`);
  }
}

export function refuseIf(wrong: unknown, field: string, problem: string): void {
  if (wrong) throw new InvalidSpec(field, problem);
}

/** What `read` returns, or the `InvalidSpec` that it throws, for a controller that has work to do either way. */
export function orInvalid<T>(read: () => T): T | InvalidSpec {
  try {
    return read();
  } catch (error) {
    if (error instanceof InvalidSpec) return error;
    throw error;
  }
}

/** Parses one field of an object, or throws an `InvalidSpec` that names the place inside it. */
export function readField<T>(schema: z.ZodType<T>, value: unknown, field: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw invalidFrom(result.error, field);
}

export function invalidFrom({ issues }: z.ZodError, field = ""): InvalidSpec {
  const path = (issues[0]?.path ?? []).map((step) => (typeof step === "number" ? `[${step}]` : `.${String(step)}`));
  return new InvalidSpec(`${field}${path.join("")}`.replace(/^\./, ""), issues[0]?.message ?? "invalid");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
