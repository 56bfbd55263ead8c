import { readdirSync, readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { isRecord, type Manifest, RayCluster, rayKinds, Service, ServiceAccount, toCrd } from "@remuda/core/resources";
import { installCrds, parseManifests } from "@remuda/sandbox";
import { beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { useCluster } from "../support/cluster.ts";
import { describeWithShared, hasShared, sharedFile } from "../support/shared.ts";

const sample = z.object({
  input: z.looseObject({
    kind: z.string(),
    metadata: z.looseObject({ name: z.string().optional(), generateName: z.string().optional() }),
  }),
  expected: z.looseObject({}),
});

const list = <T extends z.ZodType>(item: T) => z.array(item).default([]);
const named = z.looseObject({ name: z.string() });
const probe = z.object({ httpGet: z.object({ port: z.unknown(), path: z.string() }).optional() }).optional();
const container = named.extend({
  livenessProbe: probe,
  readinessProbe: probe,
  env: list(named),
  ports: list(z.object({ name: z.string().default(""), containerPort: z.number() })),
  volumeMounts: list(named.extend({ mountPath: z.string() })),
});
const storedPod = z.object({
  metadata: z.object({ labels: z.record(z.string(), z.string()) }),
  spec: z.looseObject({ initContainers: list(named), containers: list(container), volumes: list(named) }),
});

function byKey<T>(items: readonly T[], entry: (item: T) => [string, unknown]) {
  return Object.fromEntries(items.map(entry));
}

/** A pod in the form that the samples use. */
function summary({ metadata, spec }: z.infer<typeof storedPod>) {
  const target = (given: z.infer<typeof probe>) =>
    given && (given.httpGet ? `${String(given.httpGet.port)}${given.httpGet.path}` : "exec");
  return {
    ...spec,
    labels: metadata.labels,
    initContainers: spec.initContainers.map(({ name }) => name),
    volumes: byKey(spec.volumes, ({ name, ...source }) => [name, source]),
    containers: byKey(spec.containers, (each) => {
      const env = byKey(each.env, ({ name, value, valueFrom }) => [name, valueFrom ?? value ?? ""]);
      const flags = String(env.KUBERAY_GEN_RAY_START_CMD)
        .split(/\s+(?=--)/)
        .slice(1);
      return [
        each.name,
        {
          ...each,
          env,
          liveness: target(each.livenessProbe),
          readiness: target(each.readinessProbe),
          rayStartFlags: flags.map((flag) => flag.trim()).sort(),
          ports: byKey(each.ports, ({ name, containerPort }) => [name || String(containerPort), containerPort]),
          mounts: byKey(each.volumeMounts, ({ mountPath, name }) => [mountPath, name]),
        },
      ];
    }),
  };
}

const kinds = [rayKinds.rayCluster, rayKinds.rayJob, rayKinds.rayService];
const upstreamCrd = (plural: string) =>
  parseManifests(
    gunzipSync(readFileSync(sharedFile(`conformance/crds/kuberay-1.7.0-${plural}.yaml.gz`))).toString(),
  )[0]!;

describeWithShared("KubeRay 1.7.0", () => {
  const files = hasShared ? readdirSync(sharedFile("conformance/ray")) : [];
  const read = (file: string) => sample.parse(JSON.parse(readFileSync(sharedFile("conformance/ray", file), "utf8")));
  const clientOf = (kind: string) =>
    cluster.kube.client<z.infer<(typeof kinds)[number]["schema"]>>(kinds.find((each) => each.kind === kind)!);
  const cluster = useCluster({ nodes: [], controllerManager: false, scheduler: false, crds: [] });
  const stored = new Map<string, { namespace: string; name: string; spec: unknown }>();
  let upstream: Manifest[];

  // Every sample is stored under KubeRay's CRDs, and ours are applied over them, as in a migration.
  beforeAll(async () => {
    cluster.sandbox.simulated.onArrival = () => "pending";
    upstream = kinds.map(({ plural }) => upstreamCrd(plural));
    await installCrds(cluster.kube, upstream);
    for (const file of files) {
      const { input } = read(file);
      const namespace = await cluster.namespace();
      for (const [, name = ""] of JSON.stringify(input).matchAll(/"serviceAccountName":"([^"]+)"/g))
        await cluster.kube.client(ServiceAccount).apply({ metadata: { namespace, name } });
      const name = input.metadata.name ?? `${input.metadata.generateName}abcde`;
      const { spec } = await clientOf(input.kind).create({
        ...input,
        metadata: { ...input.metadata, namespace, name },
      });
      stored.set(file, { namespace, name, spec });
    }
    await installCrds(cluster.kube);
    await cluster.start("watcher", "ray");
  });

  test("has 57 samples", () => expect(files).toHaveLength(57));

  test.for(files)("%s keeps its spec, is accepted, and gives what KubeRay gave", async (file) => {
    const { input, expected } = read(file);
    const { namespace, name, spec } = stored.get(file)!;
    expect((await clientOf(input.kind).get({ namespace, name }))?.spec).toEqual(spec);
    await cluster.kube.transport.json({
      method: "POST",
      path: clientOf(input.kind).path({ namespace, name: "" }),
      query: { dryRun: "All", fieldValidation: "Strict" },
      body: { ...input, metadata: { ...input.metadata, name: "again" } },
    });

    const produced = async () => {
      const [made] = await cluster.list(RayCluster, namespace);
      if (!made) throw new Error(JSON.stringify((await clientOf(input.kind).get({ namespace, name }))?.status));
      if (made.status?.reason) throw new Error(made.status.reason);
      const pods = (await cluster.pods(namespace)).map((pod) => summary(storedPod.parse(pod)));
      const services = await cluster.list(Service, namespace);
      const found = JSON.stringify({
        groups: byKey(pods, (pod) => {
          const group = pod.labels["ray.io/group"]!;
          return [group, { ...pod, pods: pods.filter(({ labels }) => labels["ray.io/group"] === group).length }];
        }),
        services: byKey(services, ({ metadata, spec: { type, clusterIP, ports = [] } }) => [
          metadata.name,
          { type, headless: clusterIP === "None", ports: byKey(ports, (port) => [port.name ?? "", port.port]) },
        ]),
      });
      const general = found.replaceAll(made.metadata.uid, "<cluster-uid>").replaceAll(namespace, "<namespace>");
      return JSON.parse(
        input.kind === "RayCluster" ? general : general.replaceAll(made.metadata.name, "<cluster>"),
      ) as unknown;
    };
    await expect.poll(produced).toMatchObject(expected);
  });

  test.for(kinds)("the CRD of $kind keeps every version, field, default and list type", (kind) => {
    const versions = z.object({
      versions: z.array(z.looseObject({ name: z.string(), schema: z.object({ openAPIV3Schema: z.unknown() }) })),
    });
    const ours = versions.parse(toCrd(kind).spec).versions;
    for (const { name, served, storage, schema } of versions.parse(upstream[kinds.indexOf(kind)]?.spec).versions) {
      const version = ours.find((each) => each.name === name);
      expect(version).toMatchObject({ served, storage });
      expect(lost(schema.openAPIV3Schema, version?.schema.openAPIV3Schema, name)).toEqual([]);
    }
  });
});

/** The paths at which our schema has less than theirs, or asks for more. */
function lost(theirs: unknown, ours: unknown, path: string): string[] {
  if (!isRecord(theirs)) return [];
  if (!isRecord(ours)) return [path];
  if (ours["x-kubernetes-preserve-unknown-fields"]) return [];
  const kept = [
    "type",
    "default",
    "x-kubernetes-list-type",
    "x-kubernetes-list-map-keys",
    "x-kubernetes-int-or-string",
  ];
  const differing = kept.filter((key) => key in theirs && JSON.stringify(theirs[key]) !== JSON.stringify(ours[key]));
  const required = (schema: Record<string, unknown>) => list(z.string()).parse(schema.required);
  const demanded = required(ours).filter((field) => field !== "spec" && !required(theirs).includes(field));
  const fields = Object.entries(isRecord(theirs.properties) ? theirs.properties : {});
  return [
    ...[...differing, ...demanded].map((key) => `${path} (${key})`),
    ...fields.flatMap(([key, field]) =>
      lost(field, isRecord(ours.properties) ? ours.properties[key] : undefined, `${path}.${key}`),
    ),
    ...lost(theirs.items, ours.items, `${path}[]`),
    ...lost(theirs.additionalProperties, ours.additionalProperties, `${path}.*`),
  ];
}
