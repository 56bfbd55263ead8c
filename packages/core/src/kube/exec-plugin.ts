import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { isatty } from "node:tty";
import { z } from "zod";
import { messageOf, parseJson } from "../resources/index.ts";
import type { ClusterEntry, ExecConfig } from "./kubeconfig.ts";

const optional = z.string().nullish();
const execCredential = z.object({
  status: z
    .object({
      token: optional,
      clientCertificateData: optional,
      clientKeyData: optional,
      expirationTimestamp: optional,
    })
    .refine(({ token, clientCertificateData, clientKeyData }) => token || (clientCertificateData && clientKeyData)),
});
export type ExecCredential = z.infer<typeof execCredential>["status"];

/**
 * A kubeconfig's credential plugin. `@kubernetes/client-node` can run one too, but gives it no `KUBERNETES_EXEC_INFO`
 * and no terminal, and keeps a credential that the API server has refused.
 */
export class ExecPlugin {
  private last: ExecCredential | undefined;

  constructor(
    private readonly config: ExecConfig,
    private readonly cluster: ClusterEntry,
  ) {}

  /** How long the last credential is valid for. One that names no time is used until it is refused. */
  get validMs(): number {
    if (!this.last) return 0;
    return this.last.expirationTimestamp ? Date.parse(this.last.expirationTimestamp) - Date.now() : Infinity;
  }

  async credential(): Promise<ExecCredential> {
    if (!this.last || !(this.validMs > 0)) this.last = await this.run();
    return this.last;
  }

  forget(): void {
    this.last = undefined;
  }

  private async run(): Promise<ExecCredential> {
    const { command, args, env, apiVersion, installHint, interactiveMode, provideClusterInfo } = this.config;
    const failure = (what: string): Error => new Error(`the credential plugin ${command} ${what}`);
    const interactive = interactiveMode !== "Never" && isatty(0);
    if (interactiveMode === "Always" && !interactive) throw failure("needs a terminal, as interactiveMode is Always");

    const spec = { interactive, cluster: provideClusterInfo ? clusterInfo(this.cluster) : undefined };
    const child = spawn(command, args ?? [], {
      env: {
        ...process.env,
        ...Object.fromEntries((env ?? []).map(({ name, value }) => [name, value])),
        KUBERNETES_EXEC_INFO: JSON.stringify({ kind: "ExecCredential", apiVersion, spec }),
      },
      stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
    });
    const [output, [code, signal]] = await Promise.all([text(child.stdout), once(child, "close")]).catch(
      (error: unknown) => {
        throw failure(`could not be run: ${messageOf(error)}${installHint ? `. ${installHint}` : ""}`);
      },
    );
    if (code !== 0) throw failure(`failed with ${signal ?? `exit code ${code}`}`);
    const credential = parseJson(execCredential, output);
    if (!credential) throw failure("printed no ExecCredential with status.token, or a certificate and its key");
    return credential.status;
  }
}

function clusterInfo(cluster: ClusterEntry): object {
  const file = cluster["certificate-authority"];
  return {
    server: cluster.server,
    "tls-server-name": cluster["tls-server-name"] || undefined,
    "insecure-skip-tls-verify": cluster["insecure-skip-tls-verify"] || undefined,
    "certificate-authority-data": file ? readFileSync(file, "base64") : cluster["certificate-authority-data"],
    "proxy-url": cluster["proxy-url"] || undefined,
    config: cluster.extensions?.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension ?? null,
  };
}
