import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { demandOf } from "../queues/demand.ts";
import { freshName, stemOf } from "./names.ts";
import { planRun, type RunRequest } from "./plan.ts";
import { literal, quoted } from "./program.ts";
import { readSettings } from "./settings.ts";
import { expandSweep, fill } from "./sweep.ts";
import { DEFAULT_IMAGE } from "./train-job.ts";

const folder = { archive: Buffer.alloc(0), files: ["requirements.txt"] };
function plan(flags: Record<string, unknown>, request: Partial<RunRequest> = {}) {
  const common = { namespace: "n", name: "job", id: "id", command: ["train"], sweep: undefined, folder };
  return planRun(
    { ...common, settings: readSettings(flags, String), ...request },
    { user: "ada", secretVariables: [], runtime: undefined },
  );
}

const word = fc.string({ unit: fc.constantFrom("$", "(", ")", "A", "'", '"', " ", "\\", "\n", "*", "=", "~", "#") });

test("any text survives the kubelet's expansion of variables", () => {
  const expand = (text: string) => text.replace(/\$\$|\$\([^)]*\)/g, (found) => (found === "$$" ? "$" : "expanded"));
  fc.assert(
    fc.property(word, (text) => expand(literal(text)) === text),
    { seed: 1, numRuns: 2000 },
  );
});

test("a sweep that would fill gigabytes is refused before it is filled", () => {
  const sweep = expandSweep([`a=${"x".repeat(100_000)}`, "b=1..1000"]);
  expect(() => plan({}, { sweep, command: ["echo", "{b}", "{a}".repeat(100)] })).toThrow("at most 32 MiB");
});

test("any words survive a shell", () => {
  const words = fc.sample(word, { seed: 1, numRuns: 500 });
  const printed = execFileSync("sh", ["-c", `printf '%s\\0' ${words.map(quoted).join(" ")}`], { encoding: "utf8" });
  expect(printed.split("\0").slice(0, -1)).toEqual(words);
});

test("a sweep is every combination, with values as they were typed", () => {
  const jobs = expandSweep(["lr=1e-3,0.10", "fold=08..10"]).map((values) =>
    fill("{lr}/{fold} {other} {constructor}", values),
  );
  expect(jobs).toEqual(
    ["1e-3", "0.10"].flatMap((lr) => ["08", "09", "10"].map((fold) => `${lr}/${fold} {other} {constructor}`)),
  );
  expect(expandSweep(["path=../a,-1..0"])).toEqual([{ path: "../a" }, { path: "-1" }, { path: "0" }]);
});

test.for<[string[], RegExp]>([
  [["lr"], /must be NAME=A,B,C/],
  [["a=1,,2"], /a has an empty value/],
  [["a=1", "a=2"], /a is given twice/],
  [["a=5..1"], /must not fall/],
  [["a=0.1..0.5"], /whole numbers/],
  [["a=1..999999999999"], /more than the 1000 jobs/],
  [["a=1..40", "b=1..40"], /with b there would be more/],
])("the sweep %j is refused", ([parameters, message]) => expect(() => expandSweep(parameters)).toThrow(message));

test.for<[Record<string, string>, object]>([
  [{ gpus: "4" }, { "nvidia.com/gpu": 4 }],
  [{ gpus: "0.29" }, { "nvidia.com/gpu": 1, "nvidia.com/gpumem-percentage": 29, "nvidia.com/gpucores": 29 }],
  [{ gpuMemory: "16Gi" }, { "nvidia.com/gpu": 1, "nvidia.com/gpumem": 16_384 }],
])("%j asks for %j", ([flags, limits]) => {
  expect(plan(flags).jobs[0]?.spec).toHaveProperty("trainer.resourcesPerNode", { limits });
});

test.for([{}, { ray: "true" }])("with %j, --gpus is for each node", (kind) => {
  const { jobs, runtime } = plan({ ...kind, nodes: "3", gpus: "2", gpuModel: "H100" });
  const demand = demandOf(jobs[0]!, runtime?.spec);
  expect(demand.flatMap(({ count, ...pod }) => Array(count).fill(pod))).toEqual(
    Array(3).fill({ gpus: 2, models: ["H100"] }),
  );
});

test.for<[Record<string, unknown>, Partial<RunRequest>, RegExp]>([
  [{}, { name: "My_Job" }, /--name: "My_Job" must start with a letter/],
  [{}, { name: "a".repeat(46), command: ["{a}"], sweep: [{ a: "1" }] }, /at most 45/],
  [{}, { sweep: [{ lr: "1" }] }, /\{lr\} is in neither/],
  [{ ray: "true", runtime: "jax" }, {}, /cannot go with --ray/],
  [{ gpuModel: "H100" }, {}, /--gpu-model needs --gpus/],
  [{ requirements: "../requirements.txt" }, {}, /not among the files that are sent/],
])("%j with %j is refused", ([flags, request, message]) => expect(() => plan(flags, request)).toThrow(message));

test("a job is named after its script", () => {
  const commands = [["python", "src/Train_v2.py"], ["python", "-m", "llm.fit"], ["/bin/echo", "hi"], ["42"]];
  expect(commands.map((command) => freshName(stemOf(command)).slice(0, -6))).toEqual([
    "train-v2",
    "llm-fit",
    "echo",
    "job",
  ]);
});

test("the default image is that of the shipped runtime", () => {
  expect(readFileSync(new URL("../../../../deploy/runtimes/torch.yaml", import.meta.url), "utf8")).toContain(
    DEFAULT_IMAGE,
  );
});
