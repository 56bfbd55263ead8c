import { refuseIf } from "@remuda/core/resources";

/** Whether `rayVersion` is this release or a later one. One that is absent or unreadable is not. */
export function isAtLeast(rayVersion: string | undefined, major: number, minor: number): boolean {
  const match = /^\s*v?(\d+)\.(\d+)/.exec(rayVersion ?? "");
  return match !== null && (Number(match[1]) - major || Number(match[2]) - minor) >= 0;
}

export function refuseBefore(rayVersion: string | undefined, major: number, minor: number, field: string): void {
  const found = rayVersion ? `"${rayVersion}"` : "not set";
  const problem = `needs rayVersion ${major}.${minor}.0 or later, and it is ${found}`;
  refuseIf(!isAtLeast(rayVersion, major, minor), field, problem);
}
