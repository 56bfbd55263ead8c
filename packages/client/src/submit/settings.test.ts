import { expect, test } from "vitest";
import { mergeSettings, readProjectFile, readSettings } from "./settings.ts";

const CLEAN = "gpus: 2\ntimeLimit: 90m\nenv:\n  VERSION: 1.10\n  COUNTRY: no\nvolumes:\n  - data:/data:ro\n";
const read = (text: string) => readProjectFile("remuda.yaml", text);

test.for([
  ["as it is", CLEAN],
  ["with CRLF", CLEAN.replaceAll("\n", "\r\n")],
  ["with a byte-order mark", `\uFEFF${CLEAN}`],
  ["with a mark, a comment and CRLF", `\uFEFF# mine\n---\n${CLEAN}`.replaceAll("\n", "\r\n")],
  ["among empty documents", `---\n---\n${CLEAN}---\n# nothing\n`],
  ["with a setting left blank", `${CLEAN}labels:\nimage:\n`],
  ["with settings that are null", `${CLEAN}labels: null\nimage: null\ngpuModel: ~\npriority: Null\n`],
])("a project file %s gives its values as they were typed", ([, text]) => {
  const volumes = [{ claim: "data", path: "/data", readOnly: true }];
  expect(read(text!)).toEqual({ gpus: 2, timeLimit: 5400, env: { VERSION: "1.10", COUNTRY: "no" }, volumes });
});

test.for(["", "\uFEFF", "# later\r\n", "---\n"])("the empty project file %j sets nothing", (text) =>
  expect(read(text)).toEqual({}),
);

test.for<[string, RegExp]>([
  ["gpus: 1\ngpu: 2", /^remuda.yaml:2: gpu: is not one of image, .*gpus/],
  ["\r\n\r\nmemory: 16", /^remuda.yaml:3: memory: "16" must be an amount with a unit/],
  ["gpus: 1.5", /^remuda.yaml:1: gpus: "1.5" must be a whole number of cards, or a share/],
  ["timeLimit: 30", /^remuda.yaml:1: timeLimit: .*with a unit/],
  ["volumes:\n  - a:/a\n  - /b", /^remuda.yaml:3: volumes.1: "\/b" must be CLAIM:\/PATH/],
  ["env:\n  A: b\n  C D: e", /^remuda.yaml:3: env.C D: must be the name of a variable/],
  ["secrets: hub", /^remuda.yaml:1: secrets: must be a list/],
  ["gpus: 1\ngpus: 2", /^remuda.yaml:2: .*unique/],
  ["env:\n\tA: b", /^remuda.yaml:2: Tabs/],
  ["gpus: 1\n---\nnodes: 2", /^remuda.yaml:3: a second document/],
  ["- gpus", /^remuda.yaml:1: must be a map of settings/],
])("%j is refused by its line", ([text, message]) => expect(() => read(text)).toThrow(message));

test("flags win over the project file, and maps and volumes merge", () => {
  const flags = readSettings({ gpus: "0", ray: "true", env: { A: "flag" }, volumes: ["new:/data"] }, String);
  expect(
    mergeSettings(read("gpus: 2\nruntime: jax\nenv: {A: file, B: file}\nvolumes: [old:/data, b:/b]"), flags),
  ).toMatchObject({
    gpus: 0,
    ray: true,
    runtime: undefined,
    env: { A: "flag", B: "file" },
    volumes: [{ claim: "new" }, { claim: "b" }],
  });
});

test("a flag is refused by its own name", () => {
  expect(() => readSettings({ labels: { "remuda.dev/sweep": "a" } }, (name) => `--${name}`)).toThrow(
    /^--labels remuda.dev\/sweep: must be/,
  );
});
