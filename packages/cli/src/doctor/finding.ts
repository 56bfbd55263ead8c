import { messageOf } from "@remuda/core/resources";

export interface Finding {
  check: string;
  /** A warning is something that could not be checked, or that may be intended. */
  result: "ok" | "warning" | "failed";
  detail: string;
}

export type CheckResult = Omit<Finding, "check">;

export const ok = (detail: string): CheckResult => ({ result: "ok", detail });
export const warning = (detail: string): CheckResult => ({ result: "warning", detail });
export const failed = (detail: string): CheckResult => ({ result: "failed", detail });

export async function examine(check: string, look: () => Promise<CheckResult>): Promise<Finding> {
  return { check, ...(await look().catch((error: unknown) => failed(messageOf(error)))) };
}
