import { type Child, patched } from "@remuda/core/apply";
import { type Factory } from "@remuda/core/controller";
import {
  APPLIED_HASH,
  APPLY_SET,
  containsJson,
  hashJson,
  type KubeObject,
  parseJson,
  readField,
  Service,
  sameJson,
  stringMap,
  withoutNulls,
} from "@remuda/core/resources";
import { z } from "zod";

const port = z.looseObject({ name: z.string().optional(), port: z.int(), nodePort: z.int().optional() });
export type ServicePort = z.infer<typeof port>;

const serviceTemplate = z.object({
  metadata: z
    .object({ name: z.string().optional(), labels: stringMap.optional(), annotations: stringMap.optional() })
    .default({}),
  spec: z
    .looseObject({
      type: z.string().optional(),
      clusterIP: z.string().optional(),
      selector: stringMap.optional(),
      ports: z.array(port).optional(),
    })
    .default({}),
});
export type ServiceTemplate = z.infer<typeof serviceTemplate>;
export type ServiceManifest = ServiceTemplate & { metadata: { name: string } };

export function readServiceTemplate(value: unknown, field: string): ServiceTemplate | undefined {
  return value === undefined ? undefined : readField(serviceTemplate, withoutNulls(value), field);
}

/** The keys that were last written, so that one which the user takes out of the spec leaves the Service too. */
const WRITTEN = "remuda.dev/written";
const written = z.tuple([z.array(z.string()), z.array(z.string()), z.array(z.string())]);

/** The owner's Services. They are patched, as server-side apply would leave KubeRay's ports beside ours. */
export function serviceChildren(factory: Factory, owner: KubeObject, manifests: ServiceManifest[]): Child[] {
  const { namespace } = owner.metadata;
  const { cache } = factory.core.service;
  return manifests.flatMap((each) => serviceChild(each, cache.get({ namespace, name: each.metadata.name })));
}

function serviceChild(manifest: ServiceManifest, existing: Service | undefined): Child[] {
  // Leaving it out deletes it, and the next reconcile creates it anew.
  if (existing && needsReplacing(existing, manifest)) return [];
  const { name, labels = {}, annotations = {} } = manifest.metadata;
  const marks = {
    [APPLIED_HASH]: hashJson(manifest),
    [WRITTEN]: JSON.stringify([labels, annotations, manifest.spec].map((map) => Object.keys(map).sort())),
  };
  const marked = { ...manifest, metadata: { name, labels, annotations: { ...annotations, ...marks } } };
  return [patched(Service, marked, (stored) => (matches(stored, marked) ? undefined : patchFor(stored, marked)))];
}

/** Whether a Service is headless cannot be changed. One that KubeRay made with an address may keep it. */
function needsReplacing({ metadata, spec }: Service, wanted: ServiceManifest): boolean {
  const headless = spec.clusterIP === "None";
  return headless !== (wanted.spec.clusterIP === "None") && (headless || metadata.labels?.[APPLY_SET] !== undefined);
}

function matches({ metadata, spec }: Service, wanted: ServiceManifest): boolean {
  const { type, selector, ports = [] } = wanted.spec;
  return (
    containsJson(metadata, wanted.metadata) &&
    sameJson(spec.selector, selector) &&
    containsJson(spec, { type, ports: ports.map(({ name, port }) => ({ name: name || undefined, port })) })
  );
}

function patchFor({ metadata, spec }: Service, wanted: ServiceManifest): object {
  const [labels, annotations, fields] = parseJson(written, metadata.annotations?.[WRITTEN]) ?? [[], [], []];
  const cleared = (keys: readonly string[]): object => Object.fromEntries(keys.map((key) => [key, null]));
  const { clusterIP: _, clusterIPs: __, ...changeable } = wanted.spec;
  return {
    metadata: {
      labels: { ...cleared(labels), ...wanted.metadata.labels },
      annotations: { ...cleared(annotations), ...wanted.metadata.annotations },
    },
    spec: {
      ...cleared(fields.filter((field) => !field.startsWith("clusterIP"))),
      ...changeable,
      selector: { ...cleared(Object.keys(spec.selector ?? {})), ...wanted.spec.selector },
    },
  };
}
