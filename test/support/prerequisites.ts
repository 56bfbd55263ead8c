import { describe } from "vitest";

/** Whether a test must be skipped, because `missing` names something that this machine or checkout lacks. */
export function warnIfSkipped(missing: string | false | undefined, name: string) {
  // Vitest shows nothing that a wholly skipped file prints through `console`.
  if (missing) process.stderr.write(`SKIPPED ${name}: ${missing}\n`);
  return Boolean(missing);
}

export function describeUnless(missing: string | false | undefined, name: string, body: () => void) {
  describe.skipIf(warnIfSkipped(missing, name))(name, body);
}
