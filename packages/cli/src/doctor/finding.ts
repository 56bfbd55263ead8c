import { messageOf } from "@remuda/core/resources";

export interface Finding {
  check: string;
  /** A warning is something that could not be checked, or that may be intended. */
  result: "ok" | "warning" | "failed";
  detail: string;
}

export type Verdict = Omit<Finding, "check">;

export const ok = (detail: string): Verdict => ({ result: "ok", detail });
export const warning = (detail: string): Verdict => ({ result: "warning", detail });
export const failed = (detail: string): Verdict => ({ result: "failed", detail });

export async function examine(check: string, look: () => Promise<Verdict>): Promise<Finding> {
  return { check, ...(await look().catch((error: unknown) => failed(messageOf(error)))) };
}
