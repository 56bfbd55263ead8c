// Runs seeds until they have taken enough steps, and prints each one's result as a line of JSON.
import "zod/compile";
import { parseArgs } from "node:util";
import { FAULT_NAMES } from "./faults.ts";
import { run } from "./run.ts";

const { values } = parseArgs({
  options: {
    seed: { type: "string", default: "1" },
    steps: { type: "string", default: "1" },
    only: { type: "string" },
    trace: { type: "boolean", default: false },
    "keep-going": { type: "boolean", default: false },
  },
});

function refuse(problem: string): never {
  console.error(problem);
  process.exit(2);
}

function whole(flag: "seed" | "steps") {
  return /^\d{1,9}$/.test(values[flag])
    ? Number(values[flag])
    : refuse(`--${flag}: "${values[flag]}" must be a whole number`);
}

const { only } = values;
if (only !== undefined && !FAULT_NAMES.includes(only))
  refuse(`--only: "${only}" must be one of: ${FAULT_NAMES.join("; ")}`);

for (let [seed, left] = [whole("seed"), whole("steps")]; left > 0; seed++) {
  const result = await run(seed, { only, print: values.trace ? console.log : undefined });
  console.log(JSON.stringify(result));
  left -= result.steps;
  if (result.violation) process.exitCode = 1;
  if (result.violation && !values["keep-going"]) break;
}
