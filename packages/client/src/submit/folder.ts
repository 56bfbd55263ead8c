import { lstatSync, readdirSync, readlinkSync } from "node:fs";
import { dirname, isAbsolute, join, resolve, sep } from "node:path";
import { groupBy, sumBy } from "@remuda/core/resources";
import { create } from "tar";
import { holdsCredentials, isNamedLikeCredentials } from "./credentials.ts";
import { IGNORE_FILE, IgnoreRules } from "./ignore-rules.ts";

/** The folder is stored in etcd, as Secrets, for as long as its job exists. */
export const MOST_FOLDER_BYTES = 16 * 2 ** 20;
export const MOST_FOLDER_FILES = 10_000;

interface Entry {
  /** Relative, with slashes. That of a folder ends with one. */
  path: string;
  bytes: number;
}

export interface Folder {
  /** The paths of the files and links that are sent. */
  files: string[];
  bytes: number;
  /** What was left out because it looks like credentials. */
  credentials: string[];
  /** Links to somewhere outside the folder. They are sent as links, and what they point to is not. */
  outwardLinks: string[];
  /** A gzipped tar file. Empty if there is nothing to send. */
  archive: Buffer;
}

export async function packFolder(folder: string): Promise<Folder> {
  const root = resolve(folder);
  const found = { entries: [] as Entry[], credentials: [] as string[], outwardLinks: [] as string[] };

  function walk(prefix: string, outer: IgnoreRules): void {
    const rules = outer.within(join(root, prefix));
    for (const entry of readdirSync(join(root, prefix), { withFileTypes: true }).sort((a, b) =>
      a.name < b.name ? -1 : 1,
    )) {
      if (found.entries.length > MOST_FOLDER_FILES) return;
      const [path, file] = [prefix + entry.name + (entry.isDirectory() ? "/" : ""), join(root, prefix, entry.name)];
      const verdict = entry.name === ".git" ? "ignored" : rules.verdict(file, entry.isDirectory());
      if (verdict === "ignored" || !(entry.isFile() || entry.isDirectory() || entry.isSymbolicLink())) continue;
      const bytes = entry.isFile() ? lstatSync(file).size : 0;
      if (verdict !== "sent" && (isNamedLikeCredentials(path) || (entry.isFile() && holdsCredentials(file, bytes)))) {
        found.credentials.push(path);
        continue;
      }
      found.entries.push({ path, bytes });
      if (entry.isDirectory()) walk(path, rules);
      if (entry.isSymbolicLink() && pointsOutside(root, file)) found.outwardLinks.push(path);
    }
  }

  walk("", IgnoreRules.above(root));
  const { entries, credentials, outwardLinks } = found;
  const bytes = sumBy(entries, (entry) => entry.bytes);
  if (bytes > MOST_FOLDER_BYTES || entries.length > MOST_FOLDER_FILES) throw tooLarge(root, entries, bytes);
  // To this library, a name that starts with @ is an archive to copy from.
  const paths = entries.map(({ path }) => `./${path}`);
  const archive =
    paths.length > 0
      ? await create({ cwd: root, gzip: true, portable: true, noDirRecurse: true, strict: true }, paths).concat()
      : Buffer.alloc(0);
  return {
    files: entries.map(({ path }) => path).filter((path) => !path.endsWith("/")),
    bytes,
    credentials,
    outwardLinks,
    archive,
  };
}

function pointsOutside(root: string, link: string): boolean {
  const target = readlinkSync(link);
  return isAbsolute(target) || !`${resolve(dirname(link), target)}${sep}`.startsWith(root + sep);
}

export function sizeOf(bytes: number): string {
  const [unit, size] = (
    [
      ["GiB", 2 ** 30],
      ["MiB", 2 ** 20],
    ] as const
  ).find(([, each]) => bytes >= each) ?? ["KiB", 2 ** 10];
  return `${Math.ceil((10 * bytes) / size) / 10} ${unit}`;
}

function tooLarge(root: string, entries: readonly Entry[], bytes: number): Error {
  const cure = `List what the job does not need in .gitignore or ${IGNORE_FILE}, and put data on a --volume`;
  if (bytes > MOST_FOLDER_BYTES) {
    const largest = entries.toSorted((a, b) => b.bytes - a.bytes).slice(0, 5);
    const named = largest.map((entry) => `${entry.path} (${sizeOf(entry.bytes)})`).join(", ");
    const size = `${entries.length > MOST_FOLDER_FILES ? "over " : ""}${sizeOf(bytes)}`;
    return new Error(
      `${root} holds ${size}, and at most ${sizeOf(MOST_FOLDER_BYTES)} can be sent. The largest files are ${named}. ${cure}`,
    );
  }
  const byTop = [...groupBy(entries, ({ path }) => /^.*?\//.exec(path)?.[0] ?? "./")].sort(
    ([, a], [, b]) => b.length - a.length,
  );
  const fullest = byTop
    .slice(0, 3)
    .map(([top, inside]) => `${top} (${inside.length})`)
    .join(", ");
  return new Error(
    `${root} holds more than the ${MOST_FOLDER_FILES} files that can be sent. Most are in ${fullest}. ${cure}`,
  );
}
