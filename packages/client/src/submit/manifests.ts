import { ignore, isForbidden, isNotFound, type Kube } from "@remuda/core/kube";
import {
  isKind,
  isRecord,
  type Kind,
  type KubeObject,
  type Manifest,
  messageOf,
  SUBMITTED_BY,
  workloadKinds,
} from "@remuda/core/resources";
import type { Tags } from "yaml";
import { z } from "zod";
import { whoAmI } from "../identity.ts";
import { labelOf } from "../workloads/kinds.ts";
import { type Target, targetOf } from "../workloads/target.ts";
import { checkDocument, readDocuments, type YamlDocument } from "../yaml-files.ts";
import { randomSuffix } from "./names.ts";

/** An object of a file, with the `file:line` where it begins. */
export interface PlacedManifest {
  manifest: Manifest & { apiVersion: string; kind: string };
  place: string;
}

const required = z.string({
  error: ({ input }) => (input === undefined || input === null ? "is missing" : "must be text; put it in quotes"),
});
const marks = z
  .record(z.string(), required)
  .nullish()
  .transform((given) => given ?? undefined);
const object = z.looseObject(
  {
    apiVersion: required.regex(/^([a-z0-9][a-z0-9.-]*\/)?v\w+$/, "must be a group and version, such as ray.io/v1"),
    kind: required,
    metadata: z
      .looseObject(
        {
          name: required.optional(),
          generateName: required.optional(),
          namespace: required.optional(),
          labels: marks,
          annotations: marks,
        },
        { error: "must be a map with a name" },
      )
      .refine(({ name, generateName }) => name ?? generateName, "has no name"),
  },
  { error: "this is not a Kubernetes object, with an apiVersion and a kind" },
);

/** kubectl reads YAML 1.1, but leaves dates and times as text. */
const withoutTimes = (tags: Tags): Tags =>
  tags.filter((tag) => typeof tag === "string" || !(tag.format === "TIME" || tag.tag.endsWith(":timestamp")));

export function readManifests(file: string, text: string): PlacedManifest[] {
  const documents = readDocuments(file, text, { version: "1.1", customTags: withoutTimes }).flatMap(itemsOf);
  if (documents.length === 0) throw new Error(`${file} holds no object`);
  return documents.map((document) => {
    const { metadata: saved, ...rest } = checkDocument(document, object);
    // A file from `kubectl get -o yaml` has these, which the API server refuses in a new object.
    const { uid: _uid, resourceVersion: _version, managedFields: _fields, ...metadata } = saved;
    const name = metadata.name ?? `${metadata.generateName}${randomSuffix()}`;
    return { manifest: { ...rest, metadata: { ...metadata, name } }, place: document.place() };
  });
}

function itemsOf(document: YamlDocument): YamlDocument[] {
  const { value, place } = document;
  if (!isRecord(value) || value.kind !== "List" || !Array.isArray(value.items)) return [document];
  return value.items.map((item: unknown, i) => ({ value: item, place: (path = []) => place(["items", i, ...path]) }));
}

export interface CheckedManifest extends PlacedManifest {
  kind: Kind;
  isWorkload: boolean;
}

/** Has the API server try each object. `named` is a namespace that the user chose, which the file must not contradict. */
export async function checkManifests(
  kube: Kube,
  manifests: readonly PlacedManifest[],
  { namespace, named }: { namespace: string; named: boolean },
): Promise<CheckedManifest[]> {
  const user = await whoAmI(kube).catch(ignore(isForbidden));
  const checked: CheckedManifest[] = [];
  for (const { manifest: given, place } of manifests) {
    await atPlace(place, async () => {
      const served = await kube.discover(given.apiVersion).catch(ignore(isNotFound));
      const kind = served?.find((each) => each.kind === given.kind);
      if (!kind) throw new Error(`the cluster has no kind ${given.kind} in ${given.apiVersion}`);
      const own = given.metadata.namespace ?? namespace;
      if (kind.namespaced && named && own !== namespace)
        throw new Error(`metadata.namespace is ${own}, and -n names ${namespace}`);
      const isWorkload = workloadKinds.some((each) => isKind(each, given));
      // Each would pass its dry run, and the second would fail once the first was running.
      const twin = isWorkload && checked.find(({ manifest }) => labelOf(manifest) === labelOf(given));
      if (twin) throw new Error(`metadata.name: ${labelOf(given)} is already at ${twin.place}`);
      const annotations =
        isWorkload && user ? { ...given.metadata.annotations, [SUBMITTED_BY]: user } : given.metadata.annotations;
      const manifest = {
        ...given,
        metadata: { ...given.metadata, namespace: kind.namespaced ? own : undefined, annotations },
      };
      const client = kube.client(kind);
      await (isWorkload ? client.dryRun(manifest) : client.dryRunApply(manifest));
      checked.push({ manifest, place, kind, isWorkload });
    });
  }
  const [first, ...others] = checked.filter(({ isWorkload }) => isWorkload);
  if (!first)
    throw new Error(
      `${manifests[0]?.place}: the file holds no ${workloadKinds.map(({ kind }) => kind).join(", ")}; apply it with kubectl`,
    );
  const stray = others.find(({ manifest }) => manifest.metadata.namespace !== first.manifest.metadata.namespace);
  if (stray) throw new Error(`${stray.place}: metadata.namespace must be that of the workload at ${first.place}`);
  return checked;
}

/** Applies what the workloads depend on, and then creates them. */
export async function submitManifests(kube: Kube, checked: readonly CheckedManifest[]): Promise<Target> {
  const workloads: KubeObject[] = [];
  for (const { manifest, place, kind, isWorkload } of checked.toSorted(
    (a, b) => Number(a.isWorkload) - Number(b.isWorkload),
  )) {
    if (isWorkload) workloads.push(await atPlace(place, () => kube.client(kind).create(manifest)));
    else await atPlace(place, () => kube.client(kind).apply(manifest));
  }
  return targetOf(workloads[0]?.metadata.namespace ?? "", workloads);
}

function atPlace<T>(place: string, work: () => Promise<T>): Promise<T> {
  return work().catch((cause: unknown) => {
    throw new Error(`${place}: ${messageOf(cause)}`, { cause });
  });
}
