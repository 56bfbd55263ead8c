import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import type { ClaimStatus } from "./claim.ts";
import { MOST_MEMBERS } from "./claim.ts";
import { packed, unpacked } from "./members.ts";

const metadata = { name: "claim", uid: "", resourceVersion: "", creationTimestamp: "" };
const claimWith = (status: ClaimStatus) => ({
  apiVersion: "",
  kind: "",
  metadata,
  spec: { gang: "", groups: [] },
  status,
});

test("the most members, each with eight cards of its own and a pod, fit in an etcd object", () => {
  const members = Array.from({ length: MOST_MEMBERS }, (_, i) => ({
    id: `0123456789ab-${i}`,
    group: "workers",
    shape: "0123456789",
    gpus: 0.8,
    node: `ip-10-0-${i >> 8}-${i & 255}.eu-central-1.compute.internal`,
    cards: Array.from({ length: 8 }, () => `gpu-${randomUUID()}`),
    pod: {
      name: `a-long-name-for-a-cluster-workers-${randomUUID().slice(0, 5)}`,
      uid: randomUUID(),
      since: "2026-01-01T00:00:00Z",
    },
  }));
  const stored = claimWith(packed({ members }));
  expect(JSON.stringify(stored).length).toBeLessThan(1.4 * 2 ** 20);
  expect(unpacked(stored).status?.members).toEqual(members);
});

test("a small gang is stored as it is, and members that cannot be read count as none", () => {
  const status = { members: [{ id: "m", group: "w", shape: "s" }] };
  expect(packed(status)).toBe(status);
  expect(unpacked(claimWith({ packedMembers: "not gzip" })).status).toEqual({});
});
