import { ApiError, type Kube } from "@remuda/core/kube";
import { ConfigMap, type Manifest } from "@remuda/core/resources";
import fc from "fast-check";
import { expect, test } from "vitest";
import { asStored, runtime, trainer, trainJob } from "../plan/plan.fixture.ts";
import { Snapshots } from "./snapshots.ts";

/** A stand-in for the API server that holds one ConfigMap. */
function store() {
  const held: { configMap?: ConfigMap } = {};
  const client = {
    get: async () => held.configMap,
    create: async (manifest: Manifest) => {
      if (held.configMap) throw new ApiError(409, "AlreadyExists", "it exists");
      held.configMap = asStored(ConfigMap, { apiVersion: "v1", kind: "ConfigMap", ...manifest });
    },
  };
  return { held, snapshots: new Snapshots({ client: () => client } as unknown as Kube) };
}
const job = trainJob().using(runtime()).stored();

test("any text in a runtime survives its snapshot", async () => {
  const text = fc.oneof(
    fc.string({ unit: "binary", size: "medium" }),
    fc.constantFrom("on", "null", "1e3", "a\r\n b \n", "<<", "0o7", ""),
  );
  const property = fc.asyncProperty(fc.array(text), text, async (args, key) => {
    const original = runtime()
      .groups(
        trainer()
          .container({ args })
          .pod({ nodeSelector: { [key]: key } }),
      )
      .stored();
    const { snapshots } = store();
    await snapshots.take(job, original);
    expect((await snapshots.read(job))?.spec).toEqual(original.spec);
  });
  await fc.assert(property, { seed: 4, numRuns: 300 });
});

test("the first snapshot counts, as after a crash before the first status", async () => {
  const { snapshots } = store();
  await snapshots.take(job, runtime().stored());
  expect((await snapshots.take(job, runtime().policy({ jax: {} }).stored())).spec).toEqual(runtime().stored().spec);
});

test("a snapshot is not used by a later job of the same name", async () => {
  const { snapshots } = store();
  await snapshots.take(job, runtime().stored());
  await expect(snapshots.read({ ...job, metadata: { ...job.metadata, uid: "later" } })).rejects.toThrow(
    "belongs to another TrainJob",
  );
});

test.for([
  ["{", "is not YAML"],
  ["", "data.runtime: "],
  ["metadata: {name: other}", "holds TrainingRuntime other"],
  ["{metadata: {name: runtime}, spec: {mlPolicy: {numNodes: two}}}", "data.runtime.spec.mlPolicy.numNodes"],
])("a snapshot that reads %j is reported", async ([text, message]) => {
  const { held, snapshots } = store();
  await snapshots.take(job, runtime().stored());
  held.configMap!.data = { runtime: text! };
  await expect(snapshots.read(job)).rejects.toThrow(message);
});
