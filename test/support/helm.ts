import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findProgram, projectFile, run } from "@remuda/sandbox";

export const CHART = projectFile("deploy/helm/remuda");

/** Runs helm with a home of its own, and with no cluster but the one named. */
export async function helm(args: string[], values?: object, kubeconfig = "/dev/null") {
  const home = mkdtempSync(join(tmpdir(), "remuda-helm-"));
  const command = [await findProgram("helm"), ...args, ...(values ? ["--values", "-"] : [])];
  const env = { HOME: home, KUBECONFIG: kubeconfig };
  return run(command, { env, input: JSON.stringify(values ?? {}) }).finally(() => rmSync(home, { recursive: true }));
}
