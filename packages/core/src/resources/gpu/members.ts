// The members of a large gang, each with the names of its cards, can outgrow what etcd stores for one object.
import { gunzipSync, gzipSync } from "node:zlib";
import { z } from "zod";
import { oncePerObject } from "../collections.ts";
import { type ClaimStatus, claimMember, type GpuClaim } from "./claim.ts";

/** Leaves room for the rest of the claim within etcd's 1.5 MiB, and mostly within NATS's payload too. */
const MOST_PLAIN_BYTES = 768 * 1024;
const MOST_UNPACKED_BYTES = 64 * 2 ** 20;

/** The status as it is stored: with `packedMembers` in place of `members`, if those are too large. */
export function packed(status: ClaimStatus): ClaimStatus {
  const json = JSON.stringify(status.members ?? []);
  if (json.length <= MOST_PLAIN_BYTES) return status;
  return { ...status, members: undefined, packedMembers: gzipSync(json).toString("base64") };
}

/** A claim with its `members`, whichever way they are stored. */
export const unpacked = oncePerObject((claim: GpuClaim): GpuClaim => {
  if (!claim.status?.packedMembers) return claim;
  const { packedMembers, ...status } = claim.status;
  try {
    const json = gunzipSync(Buffer.from(packedMembers, "base64"), { maxOutputLength: MOST_UNPACKED_BYTES });
    return { ...claim, status: { ...status, members: z.array(claimMember).parse(JSON.parse(json.toString())) } };
  } catch {
    // Somebody else wrote it. The gang's pods are still counted, as pods that no claim lists.
    return { ...claim, status };
  }
});
