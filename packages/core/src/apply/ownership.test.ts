import fc from "fast-check";
import { expect, test } from "vitest";
import { OWNER, OWNER_UID } from "../resources/index.ts";
import { marked, remoteOwnerOf } from "./ownership.ts";

const seeded = { seed: 9, numRuns: 300 };
const stored = (metadata: object) => ({
  apiVersion: "example.com/v1",
  kind: "Widget",
  metadata: { name: "a", uid: "uid", resourceVersion: "1", creationTimestamp: "2030-01-01T00:00:00Z", ...metadata },
});

test("any owner is read back from the marks on its child", () => {
  const name = fc.string({ unit: "binary", minLength: 1 });
  const owners = fc.record({ name, namespace: fc.option(name, { nil: undefined }), uid: fc.uuid() });
  const property = fc.property(owners, (owner) => {
    const child = marked({ metadata: { name: "child" } }, { name: "child" }, stored(owner), "set", true);
    expect(remoteOwnerOf(stored(child.metadata))).toEqual({ apiVersion: "example.com/v1", kind: "Widget", ...owner });
  });
  fc.assert(property, seeded);
});

test("any other annotation names no owner", () => {
  const property = fc.property(fc.oneof(fc.string(), fc.json()), (text) => {
    expect(remoteOwnerOf(stored({ labels: { [OWNER_UID]: "uid" }, annotations: { [OWNER]: text } }))).toBeUndefined();
  });
  fc.assert(property, seeded);
});
