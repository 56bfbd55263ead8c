// What `run` takes, from flags or from a project file. Both give text, so one schema reads both.
import { MOST_CARDS, parseDuration, parseMilli, toUnits } from "@remuda/core/resources";
import { z } from "zod";
import { readSettingsFile } from "../yaml-files.ts";

export const PROJECT_FILE = "remuda.yaml";

const text = z.string({ error: "must be one value, not a list or a map" });
const list = <Item extends z.ZodType>(item: Item): z.ZodArray<Item> =>
  z.array(item, { error: "must be a list, such as [a, b]" });

/** Text that `read` turns into a value, or into undefined if it is not of the form described. */
function form<T>(described: string, read: (text: string) => T | undefined | false): z.ZodType<T, string> {
  return text.transform((input, context) => {
    const value = read(input);
    if (value !== undefined && value !== false) return value;
    context.addIssue(`${JSON.stringify(input)} must be ${described}`);
    return z.NEVER;
  });
}

const matching = (pattern: RegExp, described: string): z.ZodType<string, string> =>
  form(described, (input) => pattern.test(input) && input);

const whole = (least: number, most: number): z.ZodType<number, string> =>
  form(
    `a whole number from ${least} to ${most}`,
    (input) => /^\d+$/.test(input) && Number(input) >= least && Number(input) <= most && Number(input),
  );

const NAME = "[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?";
const VARIABLE = "[A-Za-z_][A-Za-z0-9_.-]*";
const LABEL_WORD = "[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const objectName = (kind: string): z.ZodType<string, string> =>
  matching(new RegExp(`^${NAME}$`), `the name of a ${kind}`);

const gpus = form("a whole number of cards, or a share of one from 0.01 to 0.99", (input) => {
  return /^(\d+(\.0+)?|0?\.\d\d?)$/.test(input) && Number(input) <= MOST_CARDS && Number(input);
});

/** A bare number is bytes to Kubernetes, and `m` is thousandths of one. Nobody means either. */
const bytes = matching(/^(?=.*[1-9])\d+(\.\d+)?[MGT]i?$/, "an amount with a unit, such as 512Mi or 16Gi");

export interface SecretUse {
  name: string;
  /** Without it, every key becomes a variable of its own name. */
  only?: { variable: string; key: string };
}

const secret = form("NAME or VARIABLE=NAME/KEY", (input): SecretUse | undefined => {
  const [, variable, name, key] = new RegExp(`^(${VARIABLE})=(${NAME})/([-\\w.]+)$`).exec(input) ?? [];
  if (variable && name && key) return { name, only: { variable, key } };
  return new RegExp(`^${NAME}$`).test(input) ? { name: input } : undefined;
});

const volume = form("CLAIM:/PATH or CLAIM:/PATH:ro", (input) => {
  const [, claim, path, readOnly] = new RegExp(`^(${NAME}):(/[^:]+)(:ro)?$`).exec(input) ?? [];
  return claim && path ? { claim, path, readOnly: Boolean(readOnly) } : undefined;
});

function map(key: RegExp, described: string, value: z.ZodType<string, string>): z.ZodType<Record<string, string>> {
  const error = ({ code }: { code?: string }): string =>
    code === "invalid_key" ? `must be ${described}` : "must be a map, such as {KEY: value}";
  return z.record(z.string().regex(key), value, { error });
}

const shape = {
  image: matching(/^\S+$/, "the name of an image"),
  runtime: objectName("runtime"),
  ray: form("true or false", (input) => /^(true|false)$/i.test(input) && input.toLowerCase()).transform(
    (word) => word === "true",
  ),
  nodes: whole(1, 4096),
  gpus,
  gpuModel: matching(/\S/, "part of a model's name, such as H100"),
  gpuMemory: bytes.transform((amount) => Math.ceil(toUnits(amount) / 2 ** 20)),
  cpu: form(
    "a number of cores, such as 4 or 500m",
    (input) => /^[\d.]+m?$/.test(input) && (parseMilli(input) ?? 0n) > 0n && input,
  ),
  memory: bytes,
  env: map(new RegExp(`^${VARIABLE}$`), "the name of a variable", text),
  secrets: list(secret),
  volumes: list(volume),
  requirements: text,
  priority: objectName("PriorityClass"),
  timeLimit: form("a duration with a unit, such as 90m, 12h or 2d", (input) => {
    const seconds = /[a-z]/.test(input) ? Math.ceil(parseDuration(input) ?? 0) : 0;
    return seconds > 0 && seconds < 2 ** 31 && seconds;
  }),
  retries: whole(0, 1000),
  labels: map(
    new RegExp(`^(?!remuda\\.dev/(?:sweep|run)$)(?:${NAME}/)?${LABEL_WORD}$`),
    "a label's key, other than remuda.dev/sweep and remuda.dev/run",
    matching(new RegExp(`^(?:${LABEL_WORD})?$`), "at most 63 letters, digits, hyphens, dots and underscores"),
  ),
  maxRunning: whole(1, 1000),
};

const settings = z
  .strictObject(shape, {
    error: ({ code }) =>
      code === "unrecognized_keys"
        ? `is not one of ${Object.keys(shape).join(", ")}`
        : "must be a map of settings, such as `gpus: 2`",
  })
  .partial();

/** `gpuMemory` is in MiB, and `timeLimit` in seconds. */
export type RunSettings = z.infer<typeof settings>;

export function readProjectFile(file: string, content: string): RunSettings {
  // `env:` with nothing after it means no more than its absence, and so does the `null` that a program writes there.
  const isBlank = (value: unknown): boolean =>
    value === null || (typeof value === "string" && /^(null|~|)$/i.test(value));
  const withoutBlanks = (value: unknown): unknown =>
    value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).filter(([, each]) => !isBlank(each)))
      : value;
  return readSettingsFile(file, content, z.preprocess(withoutBlanks, settings));
}

/** Settings that are not from a file. `nameOf` gives what the user calls each. */
export function readSettings(given: Record<string, unknown>, nameOf: (setting: string) => string): RunSettings {
  const result = settings.safeParse(
    Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)),
  );
  if (result.success) return result.data;
  const { path: [setting, key] = [], message } = result.error.issues[0] ?? {};
  throw new Error(`${nameOf(String(setting))}${typeof key === "string" ? ` ${key}` : ""}: ${message}`);
}

/** Maps merge by key, volumes by path, and secrets add up. Any other setting in `over` replaces its default. */
export function mergeSettings(defaults: RunSettings, over: RunSettings): RunSettings {
  const volumes = [...(defaults.volumes ?? []), ...(over.volumes ?? [])];
  return {
    ...defaults,
    // A project's runtime is for its TrainJobs, and its `ray` for jobs that name no runtime.
    ...(over.ray && { runtime: undefined }),
    ...(over.runtime && { ray: false }),
    ...over,
    env: { ...defaults.env, ...over.env },
    labels: { ...defaults.labels, ...over.labels },
    secrets: [...(defaults.secrets ?? []), ...(over.secrets ?? [])],
    volumes: [...new Map(volumes.map((each) => [each.path, each])).values()],
  };
}
