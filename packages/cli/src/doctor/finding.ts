import { isForbidden } from "@remuda/core/kube";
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

/** For a check that reads what only an administrator may. */
export function examineIfAllowed(check: string, look: () => Promise<CheckResult>): Promise<Finding> {
  return examine(check, () =>
    look().catch((error: unknown) => {
      if (!isForbidden(error)) throw error;
      return warning(`not checked: ${error.message}`);
    }),
  );
}
