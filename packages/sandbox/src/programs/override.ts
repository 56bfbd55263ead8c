import { existsSync } from "node:fs";
import { resolve } from "node:path";
/** The user's own copy of a program, if the folder `REMUDA_PROGRAMS` has one. It is taken whatever its version. */
export function ownCopy(program: string): string | undefined {
  const folder = process.env.REMUDA_PROGRAMS;
  if (!folder) return undefined;
  if (!existsSync(folder)) throw new Error(`REMUDA_PROGRAMS: there is no folder ${folder}`);
  const file = resolve(folder, program);
  return existsSync(file) ? file : undefined;
}
