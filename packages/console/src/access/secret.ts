import { createHash, randomBytes, timingSafeEqual } from "node:crypto";

/** 128 random bits, in a form that may be part of a host's name. */
export function newSecret(): string {
  return randomBytes(16).toString("hex");
}

export function isSecret(given: string | undefined, secret: string): boolean {
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  return given !== undefined && timingSafeEqual(digest(given), digest(secret));
}
