import { Kube } from "@remuda/core/kube";
import { openConsole } from "../commands/console.ts";
import { paint } from "../output/text.ts";
import type { Plane, Stage } from "./stage.ts";

/** Starts the console with the plane's kubeconfig, and gives the means to print its link. */
export async function startOwnConsole(
  { say, defer }: Stage,
  { kubeconfig }: Plane,
  simulated: boolean,
): Promise<() => void> {
  const kube = Kube.connect({ kubeconfig }, { name: "remuda" });
  const namespace = kube.transport.credentials.namespace ?? "default";
  const running = await openConsole({ kube, signIn: { mode: "local", namespace }, simulated });
  defer(() => running.close());
  return () => say(`The console is at ${paint("bold", running.link)}`);
}
