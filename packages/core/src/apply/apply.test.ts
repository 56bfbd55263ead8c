import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { type KubeObject, type Manifest, ServiceAccount } from "../resources/index.ts";
import { Apply } from "./apply.ts";
import { type Child, createOnly } from "./child.ts";
import type { Store } from "./store.ts";

/** Gives a way to apply so many new children, which tells how many writes were in flight as each was sent. */
function applier() {
  let inFlight = 0;
  let widths: number[] = [];
  const create = async (manifest: Manifest) => {
    widths.push(++inFlight);
    await setImmediate();
    inFlight--;
    return manifest;
  };
  const store = { client: { create }, cache: { get: () => undefined, ownedBy: () => [] } } as unknown as Store;
  const children = new Apply(() => store).set(ServiceAccount, { set: "test", kinds: [ServiceAccount] });
  return async (name: string, count: number) => {
    const owner = { apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace: "n", name, uid: name } };
    const child = (i: number): Child => {
      const ref = { name: `${name}-${i}` };
      return createOnly(ServiceAccount, ref, () => ({ metadata: ref }));
    };
    widths = [];
    await children.apply(
      owner as KubeObject,
      Array.from({ length: count }, (_, i) => child(i)),
    );
    return widths;
  };
}

test("a large owner that has the API server to itself sends eight writes at a time", async () => {
  const widths = await applier()("large", 100);
  expect([widths.length, Math.max(...widths.slice(50))]).toEqual([100, 8]);
});

test("while a small owner has just been written, it sends them one at a time", async () => {
  const apply = applier();
  await apply("small", 2);
  const widths = await apply("large", 100);
  expect([widths.length, Math.max(...widths)]).toEqual([100, 1]);
});
