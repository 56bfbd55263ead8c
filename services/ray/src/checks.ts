import { isRecord, type KubeObject, refuseIf } from "@remuda/core/resources";

/** The name becomes part of Service names, which is where the limits come from. */
export function checkName({ metadata: { name } }: KubeObject, longest: number): void {
  refuseIf(name.length > longest, "metadata.name", `has ${name.length} characters; at most ${longest} fit`);
  const form = "must start with a letter, and hold only lower-case letters, digits and dashes";
  refuseIf(!/^[a-z]([-a-z0-9]*[a-z0-9])?$/.test(name), "metadata.name", `"${name}" ${form}`);
}

export function isLabelValue(text: string): boolean {
  return text.length <= 63 && /^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$/.test(text);
}

export function isLabelKey(text: string): boolean {
  const [name = "", prefix, ...rest] = text.split("/").reverse();
  const prefixFits = prefix === undefined || (prefix.length <= 253 && /^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/.test(prefix));
  return rest.length === 0 && name !== "" && isLabelValue(name) && prefixFits;
}

const MANIFEST_KEYS = ["apiVersion", "kind", "metadata", "spec", "status"];
const METADATA_KEYS = ["name", "generateName", "namespace", "labels", "annotations", "finalizers", "creationTimestamp"];

/** Refuses unknown fields around a template's `spec`. The API server reports those inside it, and never sees these. */
export function checkEnvelope(template: Readonly<Record<string, unknown>> | undefined, field: string): void {
  const check = (fields: unknown, known: readonly string[], at: string): void => {
    const stray = Object.keys(isRecord(fields) ? fields : {}).find((key) => !known.includes(key));
    refuseIf(stray, `${at}.${stray}`, "is not a known field; check its spelling and indentation");
  };
  check(template, MANIFEST_KEYS, field);
  check(template?.metadata, METADATA_KEYS, `${field}.metadata`);
}
