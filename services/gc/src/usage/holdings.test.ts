import {
  GANG,
  type GpuClaim,
  type Kind,
  type KubeObject,
  type Pod,
  type Ref,
  SUBMITTED_BY,
} from "@remuda/core/resources";
import { expect, test } from "vitest";
import { holdingsOf, lastClaims } from "./holdings.ts";

const API = { RayJob: "ray.io/v1", RayCluster: "ray.io/v1", Job: "batch/v1", ReplicaSet: "apps/v1" } as Record<
  string,
  string
>;

function object<T = KubeObject>(kind: string, owner: string | undefined, metadata: object = {}, rest: object = {}) {
  const ownerReferences = owner && [{ apiVersion: API[owner], kind: owner, name: owner, uid: owner, controller: true }];
  const own = {
    namespace: "n",
    name: kind,
    uid: kind,
    creationTimestamp: "2026-11-01T00:00:00Z",
    ownerReferences,
    ...metadata,
  };
  return { apiVersion: API[kind] ?? "v1", kind, metadata: own, ...rest } as T;
}

const spec = { nodeName: "a", containers: [{ name: "c", resources: { limits: { "nvidia.com/gpu": "2" } } }] };
const pod = (owner: string, metadata: object = {}, rest: object = {}) =>
  object<Pod>("Pod", owner, metadata, { spec, ...rest });
const known = [
  object("Namespace", undefined, { name: "n", labels: { centre: "1", site: "x", "kubernetes.io/metadata.name": "n" } }),
  object("RayJob", undefined, { labels: { centre: "7" }, annotations: { [SUBMITTED_BY]: "ada" } }),
  object("RayCluster", "RayJob", { annotations: { [SUBMITTED_BY]: "forged" } }),
  object("Job", undefined, { annotations: { [SUBMITTED_BY]: "forged" } }),
];
const cached = {
  get: <T extends KubeObject>({ kind }: Kind<T>, { name }: Ref) =>
    known.find((each) => each.kind === kind && each.metadata.name === name) as T,
};
const held = (pods: Pod[], claims: GpuClaim[] = []) =>
  holdingsOf({ claims, pods, queue: "q", modelOfNode: new Map([["a", "H100"]]), cached });

test("a claim's cards count once, for the outermost workload, its submitter and its labels over the namespace's", () => {
  const claim = object<GpuClaim>(
    "GpuClaim",
    "RayCluster",
    {},
    { spec: { groups: [] }, status: { members: [{ gpus: 2, pod: { uid: "Pod" } }] } },
  );
  const payer = {
    kind: "RayJob",
    name: "RayJob",
    user: "ada",
    submitted: "2026-11-01T00:00:00Z",
    labels: { centre: "7", site: "x" },
  };
  expect(held([pod("RayCluster")], [claim])).toEqual([
    { holder: "GpuClaim", gpus: 2, model: "H100", payer, isCertain: true, activity: "starting" },
  ]);
});

test("a pod that outlives its claim goes on under that claim, whose record knows the payer", () => {
  const status = { members: [{ gpus: 2, pod: { uid: "Pod" } }] };
  const claim = object<GpuClaim>("GpuClaim", "RayCluster", {}, { spec: { groups: [] }, status });
  const left = { claims: [], pods: [pod("Job")] };
  const claimOfPod = lastClaims(left, lastClaims({ ...left, claims: [claim] }));
  expect(holdingsOf({ ...left, queue: "q", modelOfNode: new Map(), cached, claimOfPod })).toMatchObject([
    { holder: "GpuClaim", isCertain: false },
  ]);
  expect(lastClaims({ claims: [], pods: [] }, claimOfPod).size).toBe(0);
});

test("any other pod counts while it is on a node, for its owner, and for no user that it names", () => {
  expect(held([pod("Job"), pod("ReplicaSet")]).map(({ payer, gpus }) => [payer.kind, payer.user, gpus])).toEqual([
    ["Job", undefined, 2],
    ["ReplicaSet", undefined, 2],
  ]);
  expect(
    held([
      pod("Job", {}, { status: { phase: "Succeeded" } }),
      pod("Job", {}, { spec: { ...spec, nodeName: undefined } }),
    ]),
  ).toEqual([]);
});

test("a gang's label does not hide a pod, nor charge its booked time again", () => {
  const labels = { [GANG]: "g" };
  expect(held([pod("Job", { labels })])).toMatchObject([{ gpus: 2, since: undefined }]);
  expect(held([pod("Job", { labels, deletionTimestamp: "2026-11-02T00:00:00Z" })])).toEqual([]);
});

test("cards that a claim gained by growing are not charged from its first admission", () => {
  const [admitted, grown] = ["2026-11-01T00:00:00Z", "2026-11-01T00:00:20Z"];
  const sinceAfter = (admissions: number) => {
    const status = {
      lifecycle: { since: admitted, counts: { admitted: admissions } },
      members: [{ gpus: 0 }, { gpus: 2, pod: { uid: "Pod", since: grown } }],
    };
    const claim = object<GpuClaim>("GpuClaim", "RayCluster", {}, { spec: { groups: [] }, status });
    return held([], [claim]).map(({ since }) => since);
  };
  expect([sinceAfter(1), sinceAfter(2)]).toEqual([[Date.parse(admitted)], [Date.parse(grown)]]);
});
