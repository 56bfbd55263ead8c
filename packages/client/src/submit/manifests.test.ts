import { expect, test } from "vitest";
import { readManifests } from "./manifests.ts";

const CLEAN =
  "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  day: 2026-11-01\n  at: 12:30\n  run: |\n    one\n    two\n";
const data = { day: "2026-11-01", at: "12:30", run: "one\ntwo\n" };
const object = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" }, data };

test.for<[string, string, string[]]>([
  ["as it is", CLEAN, ["f:1"]],
  ["with CRLF and a byte-order mark", `\uFEFF${CLEAN.replaceAll("\n", "\r\n")}`, ["f:1"]],
  ["twice, among empty documents", `---\n# none\n---\n${CLEAN}---\n---\n${CLEAN}---\n`, ["f:4", "f:15"]],
  [
    "saved from a cluster",
    CLEAN.replace("{name: a}", '{name: a, uid: u, resourceVersion: "7", managedFields: []}'),
    ["f:1"],
  ],
  ["in a List", `kind: List\nitems:\n  - ${JSON.stringify(object)}`, ["f:3"]],
])("a manifest %s reads as kubectl reads it", ([, text, places]) => {
  expect(readManifests("f", text)).toEqual(places.map((place) => ({ manifest: object, place })));
});

test.for<[string, RegExp]>([
  ["\uFEFF# nothing\n", /^f holds no object/],
  [`${CLEAN}---\nkind: A\nmetadata: {name: a}`, /^f:11: apiVersion: is missing/],
  [
    "apiVersion: v1\nkind: A\nmetadata:\n  name: a\n  labels:\n    year: 2026",
    /^f:6: metadata.labels.year: must be text/,
  ],
  ["apiVersion: v1\nkind: A\nmetadata: {}", /^f:3: metadata: has no name/],
  ["a: 1\n b: 2", /^f:1: /],
  ["a: *absent", /^f:1: .*absent/],
  ["just words", /^f:1: this is not a Kubernetes object/],
])("%j is refused by its line", ([text, message]) => expect(() => readManifests("f", text)).toThrow(message));
