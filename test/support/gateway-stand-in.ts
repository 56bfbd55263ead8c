import { pause } from "@remuda/core/kube";
import { Gateway, HTTPRoute, timestamp } from "@remuda/core/resources";
import type { TestContext } from "vitest";
import type { TestCluster } from "./cluster.ts";

export type Backends = { name: string; weight?: number | undefined }[];

const holds = (observedGeneration: number | undefined, ...types: string[]) =>
  types.map((type) => ({
    type,
    status: "True",
    reason: type,
    message: "",
    observedGeneration,
    lastTransitionTime: timestamp(new Date()),
  }));

/** One round of a stand-in for a Gateway controller, which accepts everything and carries no request. */
export async function acceptGateways(
  cluster: TestCluster,
  namespace: string,
  onNewRoute: (backends: Backends) => unknown,
) {
  const gateways = await cluster.list(Gateway, namespace);
  for (const { metadata, status } of gateways) {
    const conditions = holds(metadata.generation, "Accepted", "Programmed");
    if (status?.conditions?.[0]?.observedGeneration !== metadata.generation)
      await cluster.kube.client(Gateway).patch(metadata, { status: { conditions } }, { subresource: "status" });
  }
  for (const { metadata, spec, status } of await cluster.list(HTTPRoute, namespace)) {
    if (gateways.length === 0 || status?.parents?.[0]?.conditions?.[0]?.observedGeneration === metadata.generation)
      continue;
    onNewRoute(spec.rules?.[0]?.backendRefs ?? []);
    const conditions = holds(metadata.generation, "Accepted", "ResolvedRefs");
    const parents = gateways.map((gateway) => ({
      parentRef: { name: gateway.metadata.name },
      controllerName: "remuda.dev/stand-in",
      conditions,
    }));
    await cluster.kube.client(HTTPRoute).patch(metadata, { status: { parents } }, { subresource: "status" });
  }
}

/** Runs a stand-in controller for the rest of a test. A round may fail, as when an object goes between its list and its patch. */
export function repeatUntilFinished({ onTestFinished }: TestContext, round: () => Promise<unknown>) {
  const ending = new AbortController();
  const running = (async () => {
    for (; !ending.signal.aborted; await pause(200)) await round().catch(() => undefined);
  })();
  onTestFinished(() => {
    ending.abort();
    return running;
  });
}
