import { parseArgs } from "node:util";
import { compare, MODEL } from "./simulation.ts";

const text = { type: "string" } as const;
const { values } = parseArgs({ options: { seeds: text, days: text, "bad-hours": text } });
const [seeds, days, bad] = [
  values.seeds ?? 20,
  values.days ?? MODEL.days,
  values["bad-hours"] ?? MODEL.hoursToFailure.bad,
].map(Number);
if (![seeds, days, bad].every((each) => each! >= 1))
  throw new Error("usage: npm run bench:bad-nodes -- [--seeds 20] [--days 30] [--bad-hours 8]");

const figures = compare(seeds!, { ...MODEL, days: days!, hoursToFailure: { ...MODEL.hoursToFailure, bad: bad! } });
console.log(JSON.stringify(figures, (_, value) => (typeof value === "number" ? Number(value.toFixed(2)) : value), 2));
