import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { type Manifest } from "@remuda/core/resources";
import { parseAllDocuments } from "yaml";
import { z } from "zod";

export const SERVICES = ["watcher", "ray", "training", "gpu", "gc"] as const;
export type ServiceName = (typeof SERVICES)[number];

/** A file of the checkout or installed package, whether this code runs from source or from a bundle. */
export function projectFile(...path: string[]): string {
  let root = dirname(fileURLToPath(import.meta.url));
  while (!existsSync(join(root, "deploy", "helm"))) {
    if (root === dirname(root)) throw new Error("this installation of Remuda has no deploy folder");
    root = dirname(root);
  }
  return join(root, ...path);
}

const manifest = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({ name: z.string() }),
});

/** The objects in a YAML text, read as kubectl reads them. */
export function parseManifests(text: string): Manifest[] {
  const documents = parseAllDocuments(text, { version: "1.1" }).map((document): unknown => {
    if (document.errors[0]) throw document.errors[0];
    return document.toJS();
  });
  return documents.filter(Boolean).map((document) => manifest.parse(document));
}

export function readManifests(folder: string): Manifest[] {
  const files = existsSync(folder) ? readdirSync(folder).filter((file) => file.endsWith(".yaml")) : [];
  return files.flatMap((file) => parseManifests(readFileSync(join(folder, file), "utf8")));
}
