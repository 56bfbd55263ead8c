import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Kube } from "@remuda/core/kube";
import { TrainJob } from "@remuda/core/resources";
import { projectFile, type Sandbox, waitFor } from "@remuda/sandbox";
import { expect } from "vitest";
import { launch } from "./command.ts";
import { CHART, helm } from "./helm.ts";

export const REMUDA = [process.execPath, projectFile("packages/cli/dist/main.js")];

/** Installs the roles that the chart makes for people. */
export async function installUserRoles(sandbox: Sandbox) {
  await sandbox.apply(
    await helm(["template", "remuda", CHART, "--kube-version=1.30.0", "--show-only=templates/user-roles.yaml"]),
  );
}

/** Someone whose only right is one role in one namespace, and who has a kubeconfig and nothing else. */
export class Member {
  readonly kube: Kube;

  private constructor(
    private readonly sandbox: Sandbox,
    readonly user: string,
    readonly namespace: string,
    readonly kubeconfig: string,
  ) {
    this.kube = Kube.connect({ kubeconfig }, { name: "test" });
    sandbox.workspace.defer(() => this.kube.close());
  }

  /** `role` is a ClusterRole that allows at least the listing of TrainJobs. */
  static async join(sandbox: Sandbox, namespace: string, name: string, role = "edit") {
    await sandbox.apply(
      `{apiVersion: v1, kind: ServiceAccount, metadata: {name: ${name}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ${name}}
roleRef: {kind: ClusterRole, name: ${role}}
subjects: [{kind: ServiceAccount, name: ${name}, namespace: ${namespace}}]`,
      namespace,
    );
    const config = JSON.parse(readFileSync(sandbox.plane.kubeconfig, "utf8"));
    config.users[0].user.token = (await sandbox.kubectl(["create", "token", name, "-n", namespace])).trim();
    config.contexts[0].context.namespace = namespace;
    const kubeconfig = sandbox.workspace.write(`kubeconfigs/${namespace}-${name}`, config);
    const member = new Member(sandbox, `system:serviceaccount:${namespace}:${name}`, namespace, kubeconfig);
    await waitFor("the role to be aggregated", () => member.kube.client(TrainJob).list({ namespace }), {
      timeoutMs: 60_000,
    });
    return member;
  }

  /** A new folder with these files. */
  folder(files: Record<string, string | Buffer> = {}) {
    const folder = mkdtempSync(this.sandbox.workspace.path("project-"));
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), content);
    }
    return folder;
  }

  /** Arguments in one string are split at spaces. */
  start(args: string | string[], cwd = this.folder(), env: Record<string, string> = {}) {
    const words = typeof args === "string" ? args.split(" ") : args;
    return launch([...REMUDA, ...words], { HOME: "/nowhere", KUBECONFIG: this.kubeconfig, ...env }, cwd);
  }

  /** The standard output of a command that must succeed. */
  async remuda(args: string | string[], cwd?: string) {
    const { code, stdout, stderr } = await this.start(args, cwd).ended;
    expect(code, stdout + stderr).toBe(0);
    return stdout;
  }

  async json(args: string) {
    return JSON.parse(await this.remuda(`${args} -o json`));
  }

  /** The last line on standard error of a command that must fail. */
  async refusal(args: string | string[], cwd?: string) {
    const { code, stdout, stderr } = await this.start(args, cwd).ended;
    expect(code, stdout + stderr).toBe(1);
    return stderr.trim().split("\n").at(-1);
  }
}
