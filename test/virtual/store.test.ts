import { ApiError, Kube, type Request, Transport } from "@remuda/core/kube";
import { GpuClaim, type Kind, type KubeObject, Pod } from "@remuda/core/resources";
import { expect, test } from "vitest";
import { useCluster } from "../support/cluster.ts";
import { Random } from "./random.ts";
import { serve } from "./stand-ins/api.ts";
import { Store, type Stored } from "./stand-ins/store.ts";

const cluster = useCluster({ nodes: [], scheduler: false, controllerManager: false });

function standIn() {
  const store = new Store();
  const json = async (request: Request) => serve(store, JSON.parse(JSON.stringify(request)));
  return new Kube(Object.assign(new Transport(undefined as never, { name: "test" }), { json }));
}

/** Writes of the sorts that the services make, from copies that are often out of date. Gives what each came to. */
async function outcomes(kube: Kube, namespace: string) {
  const random = new Random(7);
  const [pods, claims] = [kube.client(Pod), kube.client(GpuClaim)];
  const ref = { namespace, name: "x" };
  const condition = (type: string) => ({ status: { conditions: [{ type, status: "True" }] } });
  const labels = () => ({ metadata: { labels: { a: random.pick(["1", "2", null]), kept: "1" } } });
  const containers = [{ name: "main", image: "x" }];
  const writes: [Kind, (copy: never) => Promise<unknown>][] = [
    [
      Pod,
      () => pods.create({ metadata: ref, spec: { containers, nodeName: random.pick(["node", "node", undefined]) } }),
    ],
    [Pod, ({ metadata }: Pod) => pods.patchIfUnchanged(metadata, labels())],
    [Pod, ({ metadata }: Pod) => pods.patch(metadata, labels())],
    [
      Pod,
      ({ metadata }: Pod) =>
        pods.patch(metadata, condition(random.pick(["A", "B"])), { type: "strategic", subresource: "status" }),
    ],
    [Pod, ({ metadata }: Pod) => pods.delete(metadata, { gracePeriodSeconds: random.pick([undefined, 0, 0, 20, 60]) })],
    [Pod, ({ metadata }: Pod) => pods.deleteIfUnchanged(metadata)],
    [GpuClaim, () => claims.create({ metadata: ref, spec: { gang: "g", groups: [] } })],
    [GpuClaim, (claim: GpuClaim) => claims.updateStatus(claim, { voided: random.between(1, 2) })],
    [
      GpuClaim,
      ({ metadata }: GpuClaim) =>
        claims.patchIfUnchanged(metadata, { spec: { evictionsSeen: random.pick([1, null]) } }),
    ],
    [GpuClaim, ({ metadata }: GpuClaim) => claims.deleteIfUnchanged(metadata)],
  ];

  const copies = new Map<Kind, KubeObject[]>([Pod, GpuClaim].map((kind) => [kind, []]));
  const results = [];
  for (let i = 0; i < 400; i++) {
    const [kind, write] = writes[i < 2 ? 6 * i : random.between(0, writes.length - 1)]!;
    const seen = copies.get(kind)!;
    const outcome = await write((seen.at(-random.pick([1, 1, 1, 2, 3])) ?? seen[0]) as never).then(
      (answer) => (typeof answer === "boolean" ? answer : "done"),
      (error: unknown) => (error instanceof ApiError ? error.reason : Promise.reject(error)),
    );
    const now = await kube.client(kind).get(ref);
    const isNew = now !== undefined && now.metadata.resourceVersion !== seen.at(-1)?.metadata.resourceVersion;
    if (isNew) seen.push(now);
    results.push({ i, kind: kind.kind, outcome, isNew, stored: now && essentials(now) });
  }
  return results;
}

function essentials(object: Stored) {
  const { labels, deletionGracePeriodSeconds } = object.metadata;
  const conditions = (object as Pod).status?.conditions?.map(({ type }) => type).sort();
  const { spec, status } = object as GpuClaim;
  return { labels, deletionGracePeriodSeconds, conditions, voided: status?.voided, evictionsSeen: spec.evictionsSeen };
}

test("the stand-in store answers 400 random writes as the real API server does", async () => {
  Object.assign(cluster.sandbox.simulated, { onArrival: () => "pending", lingers: () => true });
  const namespace = await cluster.namespace();
  const real = await outcomes(cluster.kube, namespace);
  expect(new Set(real.map(({ outcome }) => outcome))).toEqual(
    new Set(["done", true, false, "Conflict", "NotFound", "AlreadyExists"]),
  );
  expect(await outcomes(standIn(), namespace)).toEqual(real);
});
