// Evaluates the CEL selectors of DRA requests and classes, with the part of Kubernetes' library that they mostly use.

import { runInNewContext } from "node:vm";
import { Environment } from "@marcbachmann/cel-js";
import { type DraDevice, parseMilli } from "@remuda/core/resources";
import { LRUCache } from "lru-cache";
import { DRA_DRIVER } from "./index.ts";

/** Users write the expressions, so one that runs longer than this on one batch of devices is given up. */
const TIMEOUT_MS = 500;
const BATCH = 500;

class Quantity {
  readonly milli: bigint;

  constructor(text: string) {
    const milli = parseMilli(text);
    if (milli === undefined) throw new Error(`${text} is no quantity`);
    this.milli = milli;
  }
}

/** Without a pre-release part, which no driver or CUDA version has. */
class Semver {
  readonly rank: bigint;

  constructor(text: string) {
    if (!/^\d+\.\d+\.\d+$/.test(text)) throw new Error(`${text} is no plain version`);
    this.rank = text.split(".").reduce((rank, part) => (rank << 64n) + BigInt(part), 0n);
  }
}

const environment = new Environment().registerVariable("device", "map");

function registerOrdered<T>(type: new (text: string) => T, parser: string, rankOf: (value: T) => bigint): void {
  const { name } = type;
  const compare = (a: T, b: T): number => Math.sign(Number(rankOf(a) - rankOf(b)));
  environment
    .registerType(name, type)
    .registerFunction(`${parser}(string): ${name}`, (text: string) => new type(text))
    .registerFunction(`${name}.compareTo(${name}): int`, (a: T, b: T) => BigInt(compare(a, b)))
    .registerFunction(`${name}.isGreaterThan(${name}): bool`, (a: T, b: T) => compare(a, b) > 0)
    .registerFunction(`${name}.isLessThan(${name}): bool`, (a: T, b: T) => compare(a, b) < 0)
    .registerOperator(`${name} == ${name}`, (a: T, b: T) => compare(a, b) === 0);
}
registerOrdered(Quantity, "quantity", ({ milli }) => milli);
registerOrdered(Semver, "semver", ({ rank }) => rank);

/** Names are grouped by their domain, which is the driver's unless they give one. */
function byDomain<T>(
  values: Record<string, T> = {},
  convert: (value: T) => unknown,
): Map<string, Map<string, unknown>> {
  const domains = new Map<string, Map<string, unknown>>();
  for (const [key, value] of Object.entries(values)) {
    const [name = "", domain = DRA_DRIVER] = key.split("/").reverse();
    domains.set(domain, (domains.get(domain) ?? new Map<string, unknown>()).set(name, convert(value)));
  }
  return domains;
}

function variableFor({ attributes, capacity }: DraDevice): object {
  return {
    driver: DRA_DRIVER,
    attributes: byDomain(attributes, ({ string, int, bool, version }) => {
      if (version !== undefined) return /^\d+\.\d+\.\d+$/.test(version) ? new Semver(version) : null;
      return int === undefined ? (string ?? bool) : BigInt(int);
    }),
    capacity: byDomain(capacity, ({ value }) => new Quantity(value)),
  };
}

/** Expressions that failed, so that a slow one is not run at every change to the cluster. */
const failures = new LRUCache<string, true>({ max: 1000, ttl: 60_000 });

/** The devices that an expression selects, or undefined if it cannot be evaluated here for every one of them. */
export function selectedBy(expression: string, devices: readonly DraDevice[]): DraDevice[] | undefined {
  if (failures.has(expression)) return undefined;
  try {
    const evaluate = environment.parse(expression);
    const selects = (device: DraDevice): boolean => evaluate({ device: variableFor(device) }) === true;
    const selected: DraDevice[] = [];
    for (let start = 0; start < devices.length; start += BATCH) {
      const run = (): number => selected.push(...devices.slice(start, start + BATCH).filter(selects));
      runInNewContext("run()", { run }, { timeout: TIMEOUT_MS });
    }
    return selected;
  } catch {
    failures.set(expression, true);
    return undefined;
  }
}
