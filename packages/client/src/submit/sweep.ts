import { clip, sumBy } from "@remuda/core/resources";

export const MOST_SWEEP_JOBS = 1000;
const MOST_PARAMETERS = 64;
const MOST_CHARACTERS = 128 * 1024;

/** One job's value for each parameter. */
export type Values = Record<string, string>;

const RANGE = /^(-?\d{1,15})\.\.(-?\d{1,15})$/;

/** Every combination of parameters such as `lr=1e-3,3e-4` and `seed=1..5`. The last changes fastest. */
export function expandSweep(parameters: readonly string[]): Values[] {
  if (parameters.length > MOST_PARAMETERS) throw refusal(`a sweep has at most ${MOST_PARAMETERS} parameters`);
  if (sumBy(parameters, ({ length }) => length) > MOST_CHARACTERS)
    throw refusal(`a sweep's parameters have at most ${MOST_CHARACTERS} characters together`);
  let jobs: Values[] = [{}];
  for (const parameter of parameters) {
    const [, name, list] = /^([A-Za-z][\w.-]*)=(.+)$/s.exec(parameter) ?? [];
    if (!name || !list) throw refusal(`"${parameter}" must be NAME=A,B,C or NAME=1..5`);
    if (Object.hasOwn(jobs[0] ?? {}, name)) throw refusal(`${name} is given twice`);
    const values: string[] = [];
    for (const item of list.split(",")) {
      values.push(...valuesOf(name, item));
      if (jobs.length * values.length > MOST_SWEEP_JOBS) throw tooMany(name);
    }
    jobs = jobs.flatMap((job) => values.map((value) => ({ ...job, [name]: value })));
  }
  return jobs;
}

function valuesOf(name: string, item: string): string[] {
  if (item === "") throw refusal(`${name} has an empty value`);
  const [, first, last] = RANGE.exec(item) ?? [];
  if (first === undefined || last === undefined) {
    if (/^-?\d[\d.e-]*$/.test(item) && item.includes(".."))
      throw refusal(`the range ${item} of ${name} must be of whole numbers, such as 1..5`);
    return [item];
  }
  const length = Number(last) - Number(first) + 1;
  if (length < 1) throw refusal(`the range ${item} of ${name} must not fall`);
  if (length > MOST_SWEEP_JOBS) throw tooMany(name);
  const digits = /^0\d/.test(first) ? first.length : 0;
  return Array.from({ length }, (_, i) => String(Number(first) + i).padStart(digits, "0"));
}

function refusal(problem: string): Error {
  return new Error(`--sweep: ${clip(problem)}`);
}

function tooMany(name: string): Error {
  return refusal(`with ${name} there would be more than the ${MOST_SWEEP_JOBS} jobs that a sweep may have`);
}

/** At most how long these texts are once they are filled, over all the jobs. It builds none of them. */
export function filledLength(texts: readonly string[], sweep: readonly Values[]): number {
  const all = texts.join("");
  const ofParameter = (name: string): number =>
    (all.split(`{${name}}`).length - 1) * sumBy(sweep, (values) => values[name]?.length ?? 0);
  return all.length * sweep.length + sumBy(Object.keys(sweep[0] ?? {}), ofParameter);
}

/** Replaces `{name}` for each parameter. Any other braces stay, and so do those within a value. */
export function fill(text: string, values: Values): string {
  return text.replace(/\{([\w.-]+)\}/g, (whole, name: string) =>
    Object.hasOwn(values, name) ? (values[name] ?? "") : whole,
  );
}
