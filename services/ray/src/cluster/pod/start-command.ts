import { openObject, parseJson, type Quantity, toMilli, toUnits } from "@remuda/core/resources";
import { type Group, isGpuResource } from "../groups.ts";

type Flags = Record<string, string | undefined>;

/** These take `true` or `false` as a value, where every other flag is present or absent. */
const TAKES_BOOLEAN = new Set(["log-color", "include-dashboard", "include-log-monitor"]);
const ACCELERATORS = { "aws.amazon.com/neuroncore": "neuron_cores", "google.com/tpu": "TPU" };

/**
 * The `ray start` command of a group. `defaults` yield to the user's parameters, and `forced` do not.
 * A parameter is shell text, as in KubeRay, where manifests quote it themselves and name variables in it.
 */
export function startCommand(group: Group, defaults: Flags, forced: Flags): string {
  const flags: Flags = {
    "metrics-export-port": "8080",
    "dashboard-agent-listen-port": "52365",
    ...defaults,
    ...fromLimits(group),
    ...group.spec.rayStartParams,
    ...fromGroup(group),
    ...forced,
    block: "true",
  };
  flags.resources = withAccelerator(flags.resources, group);
  const flagTexts = sorted(flags).map(([name, value]) => flag(name, value));
  return `ray start ${group.worker ? "" : "--head "}${flagTexts.join("")}`;
}

function flag(name: string, value: string | undefined): string {
  const truth = TAKES_BOOLEAN.has(name) ? undefined : value?.toLowerCase();
  if (value === undefined || truth === "false") return "";
  if (truth === "true") return ` --${name} `;
  // Bare JSON can only have been meant as one word.
  return ` --${name}=${readJsonObject(value) ? quoted(value) : value} `;
}

function fromLimits({ ray }: Group): Flags {
  const { limits = {}, requests = {} } = ray.resources ?? {};
  const firstAboveZero = (...amounts: (Quantity | undefined)[]): string | undefined => {
    const units = amounts.map((amount) => toUnits(amount ?? 0));
    return units.find((each) => each > 0)?.toString();
  };
  const gpus = Object.keys(limits).filter(isGpuResource).sort();
  return {
    "num-cpus": firstAboveZero(limits.cpu, requests.cpu),
    memory: firstAboveZero(limits.memory),
    "num-gpus": firstAboveZero(...gpus.map((name) => limits[name])),
  };
}

function fromGroup({ spec: { resources = {}, labels = {} } }: Group): Flags {
  const flags: Flags = {};
  const custom: [string, number][] = [];
  for (const [name, amount] of sorted(resources)) {
    const lower = name.toLowerCase();
    const own = lower === "cpu" ? "num-cpus" : lower === "memory" ? "memory" : isGpuResource(lower) && "num-gpus";
    if (own) flags[own] = String(toUnits(amount));
    else custom.push([name, toMilli(amount) / 1000]);
  }
  if (custom.length > 0) flags.resources = JSON.stringify(Object.fromEntries(custom));
  const pairs = sorted(labels).map((pair) => pair.join("="));
  if (pairs.length > 0) flags.labels = pairs.join(",");
  return flags;
}

function withAccelerator(resources: string | undefined, { ray }: Group): string | undefined {
  const limits = ray.resources?.limits ?? {};
  const found = Object.entries(ACCELERATORS).find(([limit]) => toUnits(limits[limit] ?? 0) > 0);
  if (!found) return resources;
  const given = resources === undefined ? {} : readJsonObject(unquoted(resources));
  if (!given || Object.values(ACCELERATORS).some((name) => name in given)) return resources;
  return JSON.stringify(Object.fromEntries(sorted({ ...given, [found[1]]: toUnits(limits[found[0]] ?? 0) })));
}

function sorted<T>(map: Record<string, T>): [string, T][] {
  return Object.entries(map).sort(([a], [b]) => (a < b ? -1 : 1));
}

function readJsonObject(text: string): Record<string, unknown> | undefined {
  return text.trimStart().startsWith("{") ? parseJson(openObject, text) : undefined;
}

function quoted(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}

function unquoted(word: string): string {
  if (word.startsWith('"')) return word.slice(1, -1).replaceAll('\\"', '"');
  return word.startsWith("'") ? word.slice(1, -1) : word;
}
