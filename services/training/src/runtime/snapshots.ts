import { NameTaken } from "@remuda/core/apply";
import { type Client, isAlreadyExists, type Kube } from "@remuda/core/kube";
import {
  ConfigMap,
  controllerOf,
  controllerReference,
  InvalidSpec,
  messageOf,
  type Ref,
  readField,
  refuseIf,
  TrainingRuntime,
  type TrainJob,
} from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { parse, stringify } from "yaml";
import { z } from "zod";

/** The most bytes that a ConfigMap may hold. */
const LARGEST = 2 ** 20;

const stored = z.looseObject({ kind: z.string().optional(), metadata: z.looseObject({ name: z.string() }) });

/** Each job's copy of its runtime, in the ConfigMap and the format that Trainer 2.3 uses. */
@injectable()
export class Snapshots {
  private readonly configMaps: Client<ConfigMap>;
  private readonly texts = new WeakMap<TrainingRuntime, string>();

  constructor(@inject(tokens.kube) kube: Pick<Kube, "client">) {
    this.configMaps = kube.client(ConfigMap);
  }

  async read(job: TrainJob): Promise<TrainingRuntime | undefined> {
    const configMap = await this.configMaps.get(snapshotRef(job));
    if (!configMap) return undefined;
    const owner = controllerOf(configMap);
    if (owner?.uid !== job.metadata.uid) throw new NameTaken(ConfigMap, configMap.metadata, owner);
    return decode(job, configMap);
  }

  /** Stores `runtime` as the job's snapshot and returns it. If the job has a snapshot already, returns that instead. */
  async take(job: TrainJob, runtime: TrainingRuntime): Promise<TrainingRuntime> {
    const metadata = { ...snapshotRef(job), ownerReferences: [controllerReference(job)] };
    try {
      await this.configMaps.create({ metadata, data: { runtime: this.encode(runtime) } });
      return runtime;
    } catch (error) {
      const earlier = isAlreadyExists(error) && (await this.read(job));
      if (!earlier) throw error;
      return earlier;
    }
  }

  async retake(job: TrainJob, runtime: TrainingRuntime): Promise<void> {
    const { metadata } = (await this.configMaps.get(snapshotRef(job))) ?? {};
    const data = { runtime: this.encode(runtime) };
    if (metadata) await this.configMaps.patchIfUnchanged(metadata, { data });
    else await this.take(job, runtime);
  }

  private encode(runtime: TrainingRuntime): string {
    const { apiVersion, kind, metadata, spec } = runtime;
    const { name, namespace, labels } = metadata;
    const text =
      this.texts.get(runtime) ??
      stringify(
        { apiVersion, kind, metadata: { name, namespace, labels }, spec },
        // JSON's escapes carry any text unchanged, and quotes keep every YAML version from reading `on` as true.
        { defaultStringType: "QUOTE_DOUBLE", doubleQuotedAsJSON: true, defaultKeyType: "PLAIN", compat: "yaml-1.1" },
      );
    this.texts.set(runtime, text);
    const bytes = Buffer.byteLength(text);
    if (bytes <= LARGEST) return text;
    throw new InvalidSpec(`${kind} ${name}: spec`, `has ${bytes} bytes as YAML, and a job's copy may have ${LARGEST}`);
  }
}

function snapshotRef({ metadata }: TrainJob): Ref {
  return { namespace: metadata.namespace, name: `${metadata.name}-runtime-snapshot` };
}

function decode({ spec: { runtimeRef } }: TrainJob, { metadata, data }: ConfigMap): TrainingRuntime {
  const field = `ConfigMap ${metadata.name}: data.runtime`;
  let document: unknown;
  try {
    document = parse(data?.runtime ?? "", { logLevel: "error" });
  } catch (error) {
    throw new InvalidSpec(field, `is not YAML: ${messageOf(error)}`);
  }
  const { kind = runtimeRef.kind, metadata: own, spec } = readField(stored, document, field);
  const mismatch = `holds ${kind} ${own.name}, and the job refers to ${runtimeRef.kind} ${runtimeRef.name}`;
  refuseIf(kind !== runtimeRef.kind || own.name !== runtimeRef.name, field, mismatch);
  const { uid, resourceVersion, creationTimestamp } = metadata;
  const identity = { name: own.name, labels: own.labels, uid, resourceVersion, creationTimestamp };
  return readField(TrainingRuntime.schema, { apiVersion: runtimeRef.apiGroup, kind, metadata: identity, spec }, field);
}
