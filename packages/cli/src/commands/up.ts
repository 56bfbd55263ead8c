import { Bus } from "@remuda/core/events";
import { scoped, untilAborted } from "@remuda/core/kube";
import { MAX_REAL_NODES, type ServiceProcess, waitFor } from "@remuda/sandbox";
import { paint } from "../output/text.ts";
import type { Session } from "../session.ts";
import { attach } from "../up/attach.ts";
import { startOwnConsole } from "../up/console.ts";
import { runDemo } from "../up/demo/demo.ts";
import { runExamples } from "../up/examples.ts";
import { howToConnect } from "../up/how-to-connect.ts";
import { startLocalCluster } from "../up/local-cluster.ts";
import type { Stage } from "../up/stage.ts";

interface Options {
  once?: boolean;
  simulated?: boolean;
  examples?: boolean;
  demo?: boolean;
  standInGpus?: boolean;
  nodes?: number;
}

const SIGNALS = { SIGHUP: 129, SIGINT: 130, SIGTERM: 143 } as const;

export async function up(
  session: Session,
  { once = false, simulated = false, examples = true, demo = false, standInGpus = false, nodes }: Options,
): Promise<void> {
  const attached = Boolean(session.options.kubeconfig ?? session.options.context);
  if (attached && simulated) throw new Error("--simulated cannot go with --kubeconfig or --context");
  if (demo && !simulated) throw new Error("--demo needs --simulated, since all of its work is made up");
  if (attached && standInGpus) throw new Error("--stand-in-gpus cannot go with --kubeconfig or --context");
  if (attached && nodes) throw new Error("--nodes cannot go with --kubeconfig or --context");
  if (nodes && nodes > MAX_REAL_NODES) throw new Error(`--nodes: must be from 1 to ${MAX_REAL_NODES}`);
  if (demo && nodes) throw new Error("--nodes cannot go with --demo, which has nodes of its own");
  const interruption = new AbortController();
  // Under npm, Ctrl-C arrives twice, and the second must not cut the clean-up short.
  for (const [name, code] of Object.entries(SIGNALS)) process.on(name, () => interruption.abort(code));
  process.stdout.removeAllListeners("error").on("error", () => interruption.abort(141));

  const began = performance.now();
  const say = (line: string): void =>
    console.log(`${paint("dim", `${((performance.now() - began) / 1000).toFixed(0).padStart(4)}s`)}  ${line}`);
  const cleanUps: (() => Promise<void>)[] = [];

  try {
    await scoped(interruption.signal, async (signal, fail) => {
      const stage: Stage = { signal, say, defer: (cleanUp) => cleanUps.unshift(cleanUp) };
      const local = attached
        ? undefined
        : await startLocalCluster(stage, { simulated, demo, standInGpus, nodes: nodes ?? 1 });
      const plane = local ?? (await attach(stage, session));
      for (const service of plane.services) void service.daemon.exited.then(() => fail(endedEarly(service)));
      await Promise.all(plane.services.map((service) => service.ready()));
      say("The watcher, ray, training, gpu and gc services are ready");

      // On a busy machine the first tries can time out.
      const connect = (): Promise<Bus> => Bus.connect(plane.nats.access("integration"));
      const bus = await waitFor("NATS to answer", connect, { signal, timeoutMs: 600_000 });
      stage.defer(() => bus.close());
      console.log(await howToConnect(plane, once));
      const sayLink = once ? undefined : await startOwnConsole(stage, plane, local?.simulated ?? false);
      if (local && demo) await runDemo(stage, local.sandbox);
      else if (local && examples) sayLink?.();
      const failures = local && examples && !demo ? await runExamples(stage, local, bus) : [];
      sayLink?.();
      if (failures.length > 0 && once) throw new Error(`these examples did not succeed: ${failures.join(", ")}`);
      if (once) return;
      await untilAborted(signal);
      if (!interruption.signal.aborted) throw signal.reason;
    });
  } catch (error) {
    if (!interruption.signal.aborted) throw error;
    process.exitCode = Number(interruption.signal.reason);
  } finally {
    if (cleanUps.length > 0) say("Stopping");
    for (const cleanUp of cleanUps) await cleanUp();
  }
}

function endedEarly({ name, daemon }: ServiceProcess): Error | undefined {
  try {
    return new Error(`the ${name} service ended: ${daemon.log().trimEnd().split("\n").at(-1)}`);
  } catch {
    // The log goes with the sandbox, which is what ended the service.
    return undefined;
  }
}
