import { InvalidSpec, isRecord, orInvalid } from "@remuda/core/resources";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readEmbeddedYaml } from "./embedded-yaml.ts";

const read = (text: string) => readEmbeddedYaml(text, "spec.yaml");

test.for<[string, unknown]>([
  ["# nothing\n", undefined],
  ["pip:\r\n  - a==1\r\nenv_vars: {語: 'ü'}\r\n", { pip: ["a==1"], env_vars: { 語: "ü" } }],
  ["eager: yes\nday: 2024-01-02\nat: 1:30\n1: one", { eager: true, day: "2024-01-02", at: "1:30", 1: "one" }],
  ["base: &b {a: 1}\nmore: {<<: *b, c: 2}", { base: { a: 1 }, more: { a: 1, c: 2 } }],
  ["a: 1\na: 2", { a: 2 }],
  ["lr: 1e-3\nv: 1.2.3\ndir: .\ngpu: e5", { lr: 0.001, v: "1.2.3", dir: ".", gpu: "e5" }],
])("%j is read as Kubernetes reads it", ([text, value]) => {
  expect(read(text)).toEqual(value);
});

const laughs = Array.from({ length: 30 }, (_, i) => `k${i + 1}: &k${i + 1} [*k${i}, *k${i}]`).join("\n");

test.for<[string, string]>([
  ["an open bracket", "pip: ["],
  ["a list", "- a"],
  ["infinity", "a: .inf"],
  ["a cycle", "a: &a [*a]"],
  ["doubling aliases", `k0: &k0 x\n${laughs}`],
  ["a long text under many aliases", `a: &a ${"x".repeat(100_000)}\nb: [${"*a,".repeat(100)}]`],
  ["many aliases of nothing", `a: &a []\nb: [${"*a,".repeat(1001)}]`],
  ["an error at every character", `a: b\n${"]".repeat(100_000)}`],
  ["deep brackets", "[".repeat(100_000)],
  ["deep lists", `a:\n${"- ".repeat(50_000)}x`],
  ["too much", `a: ${"x".repeat(300_000)}`],
])("%s is refused by name", ([, text]) => {
  expect(() => read(text)).toThrow(/^spec\.yaml: /);
});

test("a thousand aliases are within the limit", () => {
  expect(read(`a: &a x\nb: [${"*a,".repeat(1000)}]`)?.b).toHaveLength(1000);
});

test("a long text is parsed once, and its problem is named for the field at hand", () => {
  const text = `a: ${"x".repeat(5000)}`;
  expect(read(text)).toBe(read(text));
  expect(() => read(`${text}\n\tb: [`)).toThrow(/^spec\.yaml: .* at line \d, column \d/);
  expect(() => readEmbeddedYaml(`${text}\n\tb: [`, "spec.other")).toThrow(/^spec\.other: /);
});

test("any text gives a mapping that JSON can hold, nothing, or an InvalidSpec", () => {
  const piece = fc.constantFrom(..."a: |-|[|]|{|}|,|&x |*x|\n|  |'|\"|!!binary |? |<<: |1|~|#".split("|"));
  fc.assert(
    fc.property(fc.string({ unit: piece, maxLength: 12 }), (text) => {
      const result = orInvalid(() => read(text));
      if (result === undefined || result instanceof InvalidSpec) return;
      expect(isRecord(result) && JSON.parse(JSON.stringify(result))).toEqual(result);
    }),
    { seed: 1, numRuns: 3000 },
  );
});
