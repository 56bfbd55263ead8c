import { applied, createOnly, patched } from "@remuda/core/apply";
import {
  type Factory,
  type GeneratingOptions,
  registerGeneratingHandler,
  registerStatusHandler,
  specOrMetadataChanged,
} from "@remuda/core/controller";
import {
  ConfigMap,
  findCondition,
  InvalidSpec,
  OWNER_UID,
  Pod,
  PriorityClass,
  Service,
  ServiceAccount,
} from "@remuda/core/resources";
import { waitFor } from "@remuda/sandbox";
import { describe, expect, test } from "vitest";
import { useCluster } from "../../support/cluster.ts";
import { laggingFeed, runControllers, Widget, widgetCrd } from "../../support/widget.ts";

// With no controller manager, whatever is deleted here was deleted by the code under test.
const cluster = useCluster({ crds: [widgetCrd], nodes: [], scheduler: false, controllerManager: false });
const widgets = () => cluster.kube.client(Widget);
const ready = (widget: Widget) => findCondition(widget.status?.conditions, "Ready");
const pod = (name: string, container = {}) => ({
  metadata: { name },
  spec: { schedulingGates: [{ name: "test/held" }], containers: [{ name: "main", image: "x", ...container }] },
});
const podNames = async (namespace: string) => (await cluster.pods(namespace)).map(({ metadata }) => metadata.name);

async function widgetIn(spec: Widget["spec"]) {
  const namespace = await cluster.namespace();
  const ref = { namespace, name: "w" };
  return { namespace, ref, widget: await widgets().create({ metadata: ref, spec }) };
}

function partsAsPods(factory: Factory, options: Partial<GeneratingOptions<Widget>> = {}, container = {}) {
  registerGeneratingHandler(
    factory.for(Widget),
    { set: "parts", kinds: [Pod], condition: "Ready", ...options },
    ({ spec }) => ({
      children: (spec.parts ?? []).map((name) => createOnly(Pod, { name }, () => pod(name, container))),
      status: { seen: spec.parts?.join() },
    }),
  );
}

async function idle(factory: Factory) {
  await waitFor("the queue to empty", () => factory.for(Widget).queue.idle);
}

describe("a status handler", () => {
  test("writes a change once, keeps the old status on an error, and clears the error", async () => {
    const { namespace, ref } = await widgetIn({ colour: "red" });
    const { factory, writes } = await runControllers(cluster.kube, [namespace], (factory) =>
      registerStatusHandler(factory.for(Widget), { condition: "Ready" }, ({ spec }) => {
        if (spec.colour === "mud") throw new InvalidSpec("spec.colour", "is too dull");
        return { seen: spec.colour };
      }),
    );
    await cluster.until(Widget, ref, (widget) => ready(widget)?.status === "True");
    factory.for(Widget).enqueue(ref);
    await idle(factory);
    expect(writes()).toBe(1);

    await widgets().patch(ref, { spec: { colour: "mud" } });
    const failed = await cluster.until(Widget, ref, (widget) => ready(widget)?.status === "False");
    expect(failed.status).toMatchObject({
      seen: "red",
      conditions: [{ reason: "InvalidSpec", message: "spec.colour: is too dull" }],
    });

    await widgets().patch(ref, { spec: { colour: "blue" } });
    expect((await cluster.until(Widget, ref, (widget) => ready(widget)?.status === "True")).status?.seen).toBe("blue");
  });

  test("names the field of a stored object that fails its schema, and still handles its deletion", async () => {
    const { namespace, ref } = await widgetIn({ colour: "red" });
    await runControllers(cluster.kube, [namespace], (factory) => {
      factory.for(Widget).onRemove("test.remuda.dev/hold", () => true);
      registerStatusHandler(factory.for(Widget), { condition: "Ready" }, () => ({}));
    });
    await cluster.until(Widget, ref, ({ metadata }) => metadata.finalizers);
    await widgets().patch(ref, { spec: { colour: "plaid" } });
    expect(ready(await cluster.until(Widget, ref, (widget) => ready(widget)?.status === "False"))?.message).toBe(
      "spec.colour: is not a colour",
    );
    await widgets().delete(ref);
    await expect.poll(() => cluster.get(Widget, ref)).toBeUndefined();
  });

  test("is not woken by what its predicate ignores", async () => {
    const { namespace, ref } = await widgetIn({ colour: "red" });
    const seen: unknown[] = [];
    const { factory } = await runControllers(cluster.kube, [namespace], (factory) =>
      registerStatusHandler(factory.for(Widget), { when: specOrMetadataChanged }, ({ spec }) => {
        seen.push(spec.colour);
        return { seen: spec.colour };
      }),
    );
    await cluster.until(Widget, ref, ({ status }) => status?.seen === "red");
    await widgets().patch(ref, { spec: { colour: "blue" } });
    await cluster.until(Widget, ref, ({ status }) => status?.seen === "blue");
    await idle(factory);
    expect(seen).toEqual(["red", "blue"]);
  });
});

test("a finalizer holds an object until its clean-up is done", async () => {
  const { namespace, ref } = await widgetIn({});
  let tries = 0;
  await runControllers(cluster.kube, [namespace], (factory) =>
    factory.for(Widget).onRemove("test.remuda.dev/hold", ({ metadata }) => {
      factory.for(Widget).enqueueAfter(metadata, 10);
      return ++tries === 3;
    }),
  );
  await cluster.until(Widget, ref, ({ metadata }) => metadata.finalizers);
  await widgets().delete(ref);
  await expect.poll(() => cluster.get(Widget, ref)).toBeUndefined();
  expect(tries).toBe(3);
});

describe("a generating handler", () => {
  test("creates children, replaces a deleted one, and prunes only its own set", async () => {
    const { namespace, ref, widget } = await widgetIn({ parts: ["a", "b"] });
    const ownerReferences = [
      { apiVersion: widget.apiVersion, kind: "Widget", name: "w", uid: widget.metadata.uid, controller: true },
    ];
    await cluster.kube.client(Pod).create({ ...pod(""), metadata: { namespace, name: "unlabelled", ownerReferences } });
    await runControllers(cluster.kube, [namespace], partsAsPods);
    const first = await cluster.until(Pod, { namespace, name: "a" });
    expect(first.metadata.ownerReferences).toMatchObject(ownerReferences);

    await cluster.kube.client(Pod).delete(first.metadata);
    await cluster.until(Pod, first.metadata, ({ metadata }) => metadata.uid !== first.metadata.uid);
    await widgets().patch(ref, { spec: { parts: ["b", "c"] } });
    await expect.poll(() => podNames(namespace)).toEqual(["b", "c", "unlabelled"]);
  });

  test("puts a typo in a child into the status, at the cost of one request a try", async () => {
    const { namespace, ref } = await widgetIn({ parts: Array.from({ length: 500 }, (_, i) => `p${i}`) });
    const { requests } = await runControllers(cluster.kube, [namespace], (factory) =>
      partsAsPods(factory, {}, { imagee: "x" }),
    );
    const widget = await cluster.until(Widget, ref, ready);
    expect(ready(widget)).toMatchObject({
      status: "False",
      message: expect.stringMatching(/Pod p0: .*spec.containers\[0\].imagee/),
    });
    expect(widget.status?.seen).toBeUndefined();
    expect(requests.filter((method) => method === "POST").length).toBeLessThan(20);
  });

  test("keeps an applied child as it should be, and writes nothing after a restart", async () => {
    const { namespace, ref } = await widgetIn({ colour: "red" });
    const compose = (factory: Factory) =>
      registerGeneratingHandler(
        factory.for(Widget),
        { set: "front", kinds: [Service, ConfigMap] },
        ({ spec: { colour = "" } }) => ({
          children: [
            applied(Service, {
              metadata: { name: "w" },
              spec: { selector: { [colour]: "yes" }, ports: [{ port: 80 }] },
            }),
            applied(ConfigMap, { metadata: { name: "w" }, data: { colour } }),
          ],
        }),
      );
    const first = await runControllers(cluster.kube, [namespace], compose);
    await cluster.until(Service, ref);
    await widgets().patch(ref, { spec: { colour: "blue" } });
    await cluster.until(ConfigMap, ref, ({ data }) => data?.colour === "blue");
    expect((await cluster.get(Service, ref))?.spec.selector).toEqual({ blue: "yes" });
    await cluster.kube.client(Service).patch(ref, { spec: { selector: { blue: "no" } } });
    await cluster.until(Service, ref, ({ spec }) => spec.selector?.blue === "yes");
    await first.stop();

    const second = await runControllers(cluster.kube, [namespace], compose);
    await idle(second.factory);
    expect(second.writes()).toBe(0);
  });

  test("patches a child without undoing another writer's edit", async () => {
    const { namespace, ref } = await widgetIn({ colour: "red" });
    const child = { namespace, name: "child" };
    await runControllers(cluster.kube, [namespace], (factory) =>
      registerGeneratingHandler(
        factory.for(Widget),
        { set: "nested", kinds: [Widget] },
        ({ metadata, spec: { colour } }) => {
          const recolour = (existing: Widget) => (existing.spec.colour === colour ? undefined : { spec: { colour } });
          return {
            children:
              metadata.name === "w"
                ? [patched(Widget, { metadata: child, spec: { colour, parts: [] } }, recolour)]
                : [],
          };
        },
      ),
    );
    await cluster.until(Widget, child);
    await widgets().patch(child, { spec: { parts: ["theirs"] } });
    await widgets().patch(ref, { spec: { colour: "blue" } });
    expect((await cluster.until(Widget, child, ({ spec }) => spec.colour === "blue")).spec.parts).toEqual(["theirs"]);
  });

  test("refuses a name that a foreign object holds, and leaves that object alone", async () => {
    const { namespace, ref } = await widgetIn({ parts: ["a"] });
    const foreign = await cluster.kube.client(Pod).create({ ...pod("a"), metadata: { namespace, name: "a" } });
    await runControllers(cluster.kube, [namespace], partsAsPods);
    expect(ready(await cluster.until(Widget, ref, ready))).toMatchObject({ status: "False", reason: "NameTaken" });
    expect((await cluster.get(Pod, foreign.metadata))?.metadata.resourceVersion).toBe(foreign.metadata.resourceVersion);
  });

  test("takes back the children that an earlier owner of its name orphaned", async () => {
    const { namespace, widget } = await widgetIn({ parts: ["a"] });
    const orphan = await cluster.kube
      .client(Pod)
      .create({ ...pod("a"), metadata: { namespace, name: "a", labels: { "remuda.dev/set": "parts" } } });
    await runControllers(cluster.kube, [namespace], partsAsPods);
    const adopted = await cluster.until(Pod, orphan.metadata, ({ metadata }) => metadata.ownerReferences);
    expect(adopted.metadata).toMatchObject({
      uid: orphan.metadata.uid,
      ownerReferences: [{ uid: widget.metadata.uid }],
    });
  });

  test("does not take back a child for an owner that is itself being deleted with --cascade=orphan", async () => {
    const { namespace, ref } = await widgetIn({ parts: ["a"] });
    const lag = laggingFeed(cluster.kube, [namespace]);
    const { factory } = await runControllers(cluster.kube, [namespace], partsAsPods, lag.feed);
    await cluster.until(Widget, ref, ({ status }) => status?.seen);
    await idle(factory);
    lag.hold();
    await widgets().delete(ref, { propagation: "Orphan" });
    // The news of the pod overtakes that of its owner.
    await factory.core.pod.client.patch({ namespace, name: "a" }, { metadata: { ownerReferences: null } });
    await idle(factory);
    expect((await cluster.until(Pod, { namespace, name: "a" })).metadata.ownerReferences).toBeUndefined();
  });

  test("marks children that cannot have an owner reference, and removes them after their owner", async () => {
    const [{ namespace, ref, widget }, elsewhere] = [await widgetIn({}), await cluster.namespace()];
    const options = { set: "far", kinds: [ServiceAccount, PriorityClass], crossNamespace: true, clusterScoped: true };
    const account = { namespace: elsewhere, name: "far" };
    await runControllers(cluster.kube, [namespace, elsewhere], (factory) =>
      registerGeneratingHandler(factory.for(Widget), options, () => ({
        children: [
          applied(ServiceAccount, { metadata: account }),
          applied(PriorityClass, { metadata: { name: namespace }, value: 1 }),
        ],
      })),
    );
    const { metadata } = await cluster.until(PriorityClass, { name: namespace });
    expect([metadata.ownerReferences, metadata.labels?.[OWNER_UID]]).toEqual([undefined, widget.metadata.uid]);
    await cluster.until(ServiceAccount, account);

    await widgets().delete(ref);
    await expect
      .poll(() => Promise.all([cluster.get(PriorityClass, metadata), cluster.get(ServiceAccount, account)]))
      .toEqual([undefined, undefined]);
  });

  test("gives no owner reference when told not to", async () => {
    const { namespace } = await widgetIn({ parts: ["a"] });
    await runControllers(cluster.kube, [namespace], (factory) => partsAsPods(factory, { ownerReference: false }));
    expect((await cluster.until(Pod, { namespace, name: "a" })).metadata.ownerReferences).toBeUndefined();
  });

  test("once per version, does not answer a child's deletion until the owner changes", async () => {
    const { namespace, ref } = await widgetIn({ parts: ["a"] });
    const { factory } = await runControllers(cluster.kube, [namespace], (factory) =>
      partsAsPods(factory, { oncePerVersion: true }),
    );
    await cluster.until(Widget, ref, ready);
    await idle(factory);
    await cluster.kube.client(Pod).delete({ namespace, name: "a" });
    await waitFor("the deletion to be seen", () => factory.core.pod.cache.size === 0);
    await idle(factory);
    expect(await podNames(namespace)).toEqual([]);
    await widgets().patch(ref, { spec: { colour: "red" } });
    await expect.poll(() => podNames(namespace)).toEqual(["a"]);
  });
});

describe("behind a mirror that lags", () => {
  test("a controller sees its own writes, and never goes back", async () => {
    const { namespace, ref } = await widgetIn({ parts: ["a"] });
    const lag = laggingFeed(cluster.kube, [namespace]);
    lag.hold();
    const { factory, writes } = await runControllers(cluster.kube, [namespace], partsAsPods, lag.feed);
    await cluster.until(Widget, ref, ready);
    await factory.for(Widget).client.patch(ref, { spec: { parts: ["b"] } });
    await cluster.until(Widget, ref, ({ status }) => status?.seen === "b");
    await waitFor("the feed to have it all", () => lag.held.length >= 7);
    await idle(factory);
    const before = writes();

    lag.release();
    await idle(factory);
    expect([before, writes()]).toEqual([6, 6]);
    expect(factory.core.pod.cache.list().map(({ metadata }) => metadata.name)).toEqual(["b"]);
  });

  test("nothing is pruned for an old version of the owner", async () => {
    const { namespace, ref } = await widgetIn({ parts: ["a"] });
    const lag = laggingFeed(cluster.kube, [namespace]);
    const { factory } = await runControllers(cluster.kube, [namespace], partsAsPods, lag.feed);
    await cluster.until(Widget, ref, ready);
    await idle(factory);
    const { metadata } = await cluster.until(Pod, { namespace, name: "a" });

    lag.hold();
    const old = await widgets().patch(ref, { spec: { parts: [] } });
    await widgets().patch(ref, { spec: { parts: ["a", "b"] } });
    factory.for(Widget).replica.fed(old);
    await expect.poll(() => podNames(namespace)).toEqual(["a", "b"]);
    expect((await cluster.get(Pod, metadata))?.metadata.uid).toBe(metadata.uid);
  });

  test("a write meant for a deleted object neither revives it nor reaches its namesake", async () => {
    const { ref, widget } = await widgetIn({ colour: "red" });
    await widgets().delete(ref);
    await expect(widgets().apply({ metadata: { ...ref, uid: widget.metadata.uid }, spec: {} })).rejects.toMatchObject({
      code: 409,
    });
    const namesake = await widgets().create({ metadata: ref, spec: {} });
    await expect(widgets().patch(widget.metadata, { spec: { colour: "blue" } })).rejects.toMatchObject({ code: 409 });
    await expect(widgets().updateStatus(widget, { seen: "x" })).rejects.toMatchObject({ code: 409 });
    expect(await widgets().delete(widget.metadata)).toBe(false);
    expect(await cluster.get(Widget, ref)).toEqual(namesake);
  });
});
