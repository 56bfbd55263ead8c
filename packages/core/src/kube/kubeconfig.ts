import { readFileSync } from "node:fs";
import { delimiter, dirname, resolve } from "node:path";
import { load } from "js-yaml";
import { z } from "zod";
import { messageOf } from "../resources/index.ts";

const text = z.string().nullish();
const texts = z.array(z.string()).nullish();

const execConfig = z.object({
  command: z.string().min(1),
  args: texts,
  env: z.array(z.object({ name: z.string(), value: z.string().default("") })).nullish(),
  apiVersion: text,
  installHint: text,
  provideClusterInfo: z.boolean().nullish(),
  interactiveMode: z.enum(["Never", "IfAvailable", "Always"]).nullish(),
});

// Loose, because `@kubernetes/client-node` reads the fields that are not named here.
const userEntry = z.looseObject({
  token: text,
  tokenFile: text,
  username: text,
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  exec: execConfig.nullish(),
  "as-uid": text,
  "as-groups": texts,
  "as-user-extra": z.record(z.string(), z.array(z.string())).nullish(),
});

const clusterEntry = z.looseObject({
  server: z.string().min(1),
  "certificate-authority": text,
  "certificate-authority-data": text,
  "insecure-skip-tls-verify": z.boolean().nullish(),
  "tls-server-name": text,
  "proxy-url": text,
  extensions: z.array(z.object({ name: z.string(), extension: z.unknown() })).nullish(),
});

const contextEntry = z.object({ cluster: z.string(), user: text, namespace: text });

const entries = z.array(z.looseObject({ name: z.unknown().optional() })).nullish();
const document = z.object({ "current-context": text, clusters: entries, users: entries, contexts: entries });

export type ExecConfig = z.infer<typeof execConfig>;
export type UserEntry = z.infer<typeof userEntry>;
export type ClusterEntry = z.infer<typeof clusterEntry>;
type KubeconfigFile = z.infer<typeof document> & { path: string };

/** One context of a kubeconfig, with every path made absolute. */
export interface KubeContext {
  cluster: ClusterEntry;
  user: UserEntry;
  namespace: string | undefined;
}

/** As in kubectl, the first file that defines a name wins, and entries that the context does not use may be broken. */
export function readContext(kubeconfig: string, wanted: string | undefined): KubeContext {
  const files = kubeconfig.split(delimiter).filter(Boolean).map(readFile);
  const name = wanted || files.map((file) => file["current-context"]).find(Boolean) || "";
  const context = find(files, "context", name, contextEntry)?.entry;
  if (!context) throw new Error(`KUBECONFIG: ${kubeconfig} has no context "${name}"`);
  const cluster = find(files, "cluster", context.cluster, clusterEntry);
  if (!cluster) throw new Error(`KUBECONFIG: ${kubeconfig} has no cluster "${context.cluster}"`);
  const found = find(files, "user", context.user ?? "", userEntry);
  const user = found ? withUserPaths(found.entry, found.folder) : {};

  const { server, "certificate-authority": authority } = cluster.entry;
  return {
    cluster: {
      ...cluster.entry,
      // kubectl takes a server with no scheme for plain HTTP, whatever its TLS settings.
      ...(!server.includes("://") && { server: `http://${server}`, "insecure-skip-tls-verify": false }),
      "certificate-authority": authority && resolve(cluster.folder, authority),
    },
    user,
    namespace: context.namespace || undefined,
  };
}

export function hasClientCertificate(user: UserEntry): boolean {
  return Boolean(user["client-certificate"] || user["client-certificate-data"]);
}

function withUserPaths(user: UserEntry, folder: string): UserEntry {
  const absolute = { ...user };
  for (const field of ["tokenFile", "client-certificate", "client-key"] as const)
    absolute[field] &&= resolve(folder, absolute[field]);
  // A bare name is looked up on PATH.
  if (user.exec && /[\\/]/.test(user.exec.command))
    absolute.exec = { ...user.exec, command: resolve(folder, user.exec.command) };
  return absolute;
}

function readFile(path: string): KubeconfigFile {
  let content: unknown;
  try {
    content = load(readFileSync(path, "utf8"), { json: true });
  } catch (error) {
    // The lines after the first quote the file, which holds secrets.
    throw new Error(`KUBECONFIG: ${path}: ${messageOf(error).split("\n")[0]}`);
  }
  return { ...parse(document, content ?? {}, `${path}: `), path };
}

function find<T>(
  files: readonly KubeconfigFile[],
  kind: "cluster" | "user" | "context",
  name: string,
  schema: z.ZodType<T>,
): { entry: T; folder: string } | undefined {
  for (const { path, [`${kind}s` as const]: list } of files) {
    const named = list?.find((each) => each.name === name);
    if (named)
      return { entry: parse(schema, named[kind] ?? {}, `${path}: ${kind} "${name}": `), folder: dirname(path) };
  }
  return undefined;
}

function parse<T>(schema: z.ZodType<T>, value: unknown, where: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const issues = result.error.issues.map(({ path, message }) => [path.join("."), message].filter(Boolean).join(": "));
  throw new Error(`KUBECONFIG: ${where}${issues.join("; ")}`);
}
