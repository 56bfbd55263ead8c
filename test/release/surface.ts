// What a checkout offers to other programs, as one line for each fact. A later release must have every line of an
// earlier one, and may add more.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { readManifests, run } from "@remuda/sandbox";
import { parse } from "yaml";

const read = (root: string, file: string) => readFileSync(join(root, file), "utf8");

/** Text for people, which may be reworded. */
const PROSE = new Set(["description", "summary", "title", "message", "$comment"]);

/** Every leaf of a document, as `path = value`. A list item is found by its name or content, not by its place. */
export function leaves(value: unknown, path: string): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => leaves(item, `${path}[${item?.name ?? item?.user ?? ""}]`));
  if (typeof value !== "object" || value === null) return [`${path} = ${JSON.stringify(value)}`];
  const fields = Object.entries(value).filter(([key, field]) => !(PROSE.has(key) && typeof field === "string"));
  return [path, ...fields.flatMap(([key, field]) => leaves(field, `${path}.${key}`))];
}

async function flagsOf(root: string, command: string[] = []): Promise<string[]> {
  const help = await run([process.execPath, join(root, "packages/cli/dist/main.js"), ...command, "--help"]);
  const entries = (heading: string) =>
    (help.split(`\n${heading}:\n`)[1]?.split("\n\n")[0] ?? "").split(/^ {2}(?=\S)/m).filter(Boolean);
  const at = ["remuda", ...command].join(" ");

  const flags = entries("Options").flatMap((entry) => {
    const [syntax = ""] = entry.split(/ {2}|\n/);
    const argument = syntax.includes("<") ? " VALUE" : "";
    const values =
      /\((?:choices|default): [^)]*\)/s.exec(entry.replaceAll(/\s+/g, " "))?.[0].match(/default: [^,)]*|"[^"]*"/g) ??
      [];
    return syntax
      .match(/(?<=^| )-[-\w]+/g)!
      .flatMap((flag) => ["", ...values].map((v) => `${at} ${flag}${argument} ${v}`));
  });
  const commands = entries("Commands").map((entry) => entry.split(/\s/)[0]!.split("|"));
  const below = commands.filter(([name]) => name !== "help").map(([name]) => flagsOf(root, [...command, name!]));
  return [...flags, ...commands.flat().map((name) => `${at} ${name}`), ...(await Promise.all(below)).flat()];
}

/** A rule that only refuses a feature which Remuda lacks may go, once it has that feature. */
function withoutRefusals(spec: unknown): unknown {
  return JSON.parse(JSON.stringify(spec), (key, value) => {
    if (key !== "x-kubernetes-validations") return value;
    const rules = value.filter(({ message = "" }) => !/^Remuda does not support| not supported; use /.test(message));
    return rules.length > 0 ? rules : undefined;
  });
}

const CHART = "deploy/helm/remuda";

export const SURFACES: Record<string, (root: string) => string[] | Promise<string[]>> = {
  "command and flag": flagsOf,

  // This table is generated from the services' own schemas.
  setting: (root) =>
    [...read(root, "docs/operating.md").matchAll(/^\| `([A-Z_]+)` \| (\w+) \| (.*?) \|/gm)].map(
      ([, name, service, initial]) => `${name} of ${service} defaults to ${initial}`,
    ),

  "chart value": (root) => [
    ...leaves(JSON.parse(read(root, `${CHART}/values.schema.json`)), "schema"),
    ...leaves(parse(read(root, `${CHART}/values.yaml`)), "default"),
  ],

  "CRD field": (root) =>
    readManifests(join(root, "deploy/crds")).flatMap((crd) => leaves(withoutRefusals(crd.spec), crd.metadata.name)),

  "subject and payload": (root) => leaves({ ...parse(read(root, "docs/asyncapi.yaml")), info: {} }, "asyncapi"),

  "NATS user and permission": (root) =>
    readdirSync(join(root, CHART, "nats-users")).flatMap((file) =>
      leaves(JSON.parse(read(root, `${CHART}/nats-users/${file}`)), file),
    ),
};

/** Facts of a release that no longer hold, each with why nothing that was written against it breaks. */
export const WITHDRAWN: ReadonlySet<string> = new Set([
  // Either value means what it did, and an upgrade that gives none keeps the webhook as it was. It is on for a new install.
  'schema.required[] = "gpuWebhook"',
  "default.gpuWebhook = false",
  // A parent queue needs no namespaces. The field defaults to an empty list, so a reader still finds it.
  'gpuqueues.remuda.dev.versions[v1alpha1].schema.openAPIV3Schema.properties.spec.required[] = "namespaces"',
]);

/** Keywords by which a schema refuses a value. */
const CONSTRAINT =
  /\.(required\[\]|pattern|format|(min|max)(imum|Length|Items|Properties)|x-kubernetes-validations\[\]\.rule)( = .*)?$/;

/** The constraints that `after` adds to fields that `before` had. A field that is new may have any. */
export function addedConstraints(before: string[], after: string[]) {
  const known = new Set(before);
  const hadEnum = (field: string) => before.some((line) => line.startsWith(`${field}.enum[]`));
  return after.filter((line) => {
    const isEnum = line.includes(".enum[] = ");
    const field = isEnum ? line.split(".enum[] = ")[0]! : line.replace(CONSTRAINT, "");
    return field !== line && known.has(field) && !known.has(line) && !(isEnum && hadEnum(field));
  });
}
