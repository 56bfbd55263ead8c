import { pause } from "@remuda/core/kube";
import { GpuQueue, Namespace } from "@remuda/core/resources";
import { createNamespace, waitFor } from "@remuda/sandbox";
import { training } from "../manifests.ts";
import type { Fault } from "../schedule.ts";
import { BYSTANDERS } from "./lag.ts";

export const dashboard =
  (behaviour: "hang" | "nonsense" | "error"): Fault =>
  async ({ rig }, dice) => {
    const ray = rig.ray.in("shared");
    ray.fault = behaviour;
    await pause(dice.between(2000, 6000));
    ray.fault = undefined;
  };

/** With a workload of every kind in it, at any point of their start. It must go, whatever finalizers they hold. */
export const namespaceDeleted: Fault = async (run, dice) => {
  const { kube } = run.rig.sandbox;
  const name = "doomed";
  const retried = (work: () => Promise<unknown>) => waitFor("the API server", () => work().then(() => true));
  await retried(() => createNamespace(kube, name));
  await retried(() => kube.client(GpuQueue).apply({ metadata: { name }, spec: { namespaces: [name] } }));
  const manifests = BYSTANDERS.flatMap((each, i) => each.manifests(`w${i}`));
  await retried(() => run.rig.sandbox.apply([...manifests, ...training("booked", 1)], name));
  await pause(dice.between(0, 2500));
  await retried(() => kube.client(Namespace).delete({ name }));
  await waitFor("the namespace to go", async () => !(await kube.client(Namespace).get({ name })), {
    timeoutMs: 120_000,
    everyMs: 250,
    signal: run.signal,
  });
};
