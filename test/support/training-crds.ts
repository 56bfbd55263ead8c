import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import type { Kind, Manifest } from "@remuda/core/resources";
import { parseManifests } from "@remuda/sandbox";
import { sharedFile } from "./shared.ts";

/** A stand-in for the CRD of a system that is not installed. It takes any fields. */
export function openCrd({ group, version, kind, plural, namespaced }: Kind): Manifest {
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: namespaced ? "Namespaced" : "Cluster",
      names: { kind, plural },
      versions: [{ name: version, served: true, storage: true, schema, subresources: { status: {} } }],
    },
  };
}

/** Trainer's own CRD, from the shared folder. */
export function trainerCrd(release: string, { plural }: Kind): Manifest {
  const file = sharedFile("conformance/crds", `trainer-${release}-${plural}.yaml.gz`);
  return parseManifests(gunzipSync(readFileSync(file)).toString())[0]!;
}
