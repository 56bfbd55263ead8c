import type { Ref } from "../resources/index.ts";

export const EVENTS_STREAM = "REMUDA_EVENTS";
export const EVENTS_PREFIX = "remuda.events.v1";
export const STATE_STREAM = "REMUDA_STATE";
export const STATE_PREFIX = "remuda.state";

/** Stands for the namespace of a cluster-scoped object. No name encodes to it, since `.` is not a name. */
const NONE = "_";

/** A name as one token of a subject. A dot becomes `_`; what NATS would misread, and `_` itself, is percent-encoded. */
export function toToken(name: string | undefined): string {
  if (!name) return NONE;
  const escaped = name.replace(/[^A-Za-z0-9.:-]/gu, (odd) => Buffer.from(odd).toString("hex").replace(/../g, "%$&"));
  return escaped.replaceAll(".", "_");
}

export function fromToken(token: string): string | undefined {
  return token === NONE ? undefined : decodeURIComponent(token.replaceAll("_", "."));
}

/** Which events to receive. A part that is left out matches everything. */
export interface EventFilter {
  /** In any letter case: `TrainJob` or `trainjob`. */
  kind?: string | undefined;
  namespace?: string | undefined;
  name?: string | undefined;
  type?: string | undefined;
}

export function eventSubject(kind: string, { namespace, name }: Partial<Ref>, type: string): string {
  return `${EVENTS_PREFIX}.${kind.toLowerCase()}.${toToken(namespace)}.${toToken(name)}.${type}`;
}

export function filterSubject({ kind, namespace, name, type }: EventFilter): string {
  const tokens = [kind?.toLowerCase(), namespace, name, type].map((part) => (part ? toToken(part) : "*"));
  return `${EVENTS_PREFIX}.${tokens.join(".")}`;
}

export function stateSubject(plural: string, { namespace, name }: Ref): string {
  return `${STATE_PREFIX}.${plural}.${toToken(namespace)}.${toToken(name)}`;
}

/** The object that a state subject names, or undefined if it names none. */
export function refOfSubject(subject: string): Ref | undefined {
  const [, , , namespace, name, extra] = subject.split(".");
  if (!namespace || !name || extra !== undefined) return undefined;
  try {
    return { namespace: fromToken(namespace), name: fromToken(name) ?? "." };
  } catch {
    return undefined;
  }
}

/** It has one token fewer than an object's subject, so that no name can collide with it. */
export function markerSubject(plural: string): string {
  return `${STATE_PREFIX}.${plural}.sync`;
}

/** Every object of a kind, and its marker. */
export function kindSubjects(plural: string): string {
  return `${STATE_PREFIX}.${plural}.>`;
}
