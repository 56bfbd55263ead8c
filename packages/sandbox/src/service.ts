import { sumBy } from "@remuda/core/resources";
import type { Daemon } from "./daemon.ts";
import { freePort } from "./ports.ts";
import { projectFile, type ServiceName } from "./project.ts";
import type { Workspace } from "./workspace.ts";

export interface ServiceOptions {
  settings?: Record<string, string | undefined>;
  /** Another build than `services/<name>/dist/main.js`. */
  script?: string;
}

/** One of the five services as a process of its own, or `remuda serve` with them all. */
export class ServiceProcess<Name extends ServiceName | "serve" = ServiceName> {
  private constructor(
    readonly name: Name,
    readonly daemon: Daemon,
    readonly url: string,
    private readonly signal: AbortSignal,
  ) {}

  static async start<Name extends ServiceName | "serve">(
    workspace: Workspace,
    name: Name,
    options: ServiceOptions,
  ): Promise<ServiceProcess<Name>> {
    const { settings, script } = options;
    const port = await freePort();
    const program =
      name === "serve"
        ? [projectFile("packages/cli/dist/main.js"), name]
        : [script ?? projectFile("services", name, "dist/main.js")];
    const daemon = workspace.spawn(`${name}-${port}`, {
      command: [process.execPath, ...program],
      env: { HTTP_HOST: "127.0.0.1", HTTP_PORT: String(port), LOG_LEVEL: process.env.LOG_LEVEL, ...settings },
    });
    return new ServiceProcess(name, daemon, `http://127.0.0.1:${port}`, workspace.signal);
  }

  ready(): Promise<void> {
    const check = async (): Promise<boolean> => {
      const response = await fetch(`${this.url}/readyz`);
      const body = await response.text();
      if (!response.ok) throw new Error(body.trim());
      return true;
    };
    return this.daemon.until("to be ready", check, this.signal);
  }

  /** The sum of a metric's series whose labels contain `labels`, such as `method="POST"`. */
  async metric(name: string, labels: string | RegExp = ""): Promise<number> {
    const lines = (await (await fetch(`${this.url}/metrics`)).text()).split("\n");
    const series = lines.filter((line) => /^[\w:]+/.exec(line)?.[0] === name);
    const wanted = series.filter((line) => (typeof labels === "string" ? line.includes(labels) : labels.test(line)));
    return sumBy(wanted, (line) => Number(line.slice(line.lastIndexOf(" "))));
  }
}
