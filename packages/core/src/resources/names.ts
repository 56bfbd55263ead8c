import { createHash } from "node:crypto";

/** On every object that the apply client makes: the name of the set of children that it belongs to. */
export const APPLY_SET = "remuda.dev/set";
/** On applied children: a digest of the manifest, so that an unchanged one is not sent again. */
export const APPLIED_HASH = "remuda.dev/applied";
/** A label carried only by children that cannot have an owner reference. */
export const OWNER_UID = "remuda.dev/owner-uid";
/** Beside `OWNER_UID`, an annotation with the JSON of a `RemoteOwner`. */
export const OWNER = "remuda.dev/owner";

export interface RemoteOwner {
  apiVersion: string;
  kind: string;
  namespace?: string | undefined;
  name: string;
}

/** The characters of Kubernetes' own generated suffixes, which spell no words. */
const ALPHABET = "bcdfghjklmnpqrstvwxz2456789";

/** Five characters that look generated but follow from `parts`, so that a repeated create meets AlreadyExists. */
export function nameSuffix(...parts: (string | number)[]): string {
  const digest = createHash("sha256").update(JSON.stringify(parts)).digest();
  return Array.from({ length: 5 }, (_, i) => ALPHABET.charAt(digest.readUInt32BE(4 * i) % ALPHABET.length)).join("");
}
