import { ownerUidOf } from "@remuda/core/apply";
import { ApiError } from "@remuda/core/kube";
import {
  AITrainingJob,
  controllerReference,
  isFinished,
  Job,
  type KubeObject,
  lifecycleOf,
  Pod,
  RayJob,
  Service,
  TrainJob,
} from "@remuda/core/resources";
import { readSettings } from "@remuda/core/service";
import fc from "fast-check";
import { expect, test } from "vitest";
import { labelledAs, ownedBy } from "../../../test/support/gc.ts";
import { isKept, KEEP } from "./candidate.ts";
import { TTL } from "./expiry.ts";
import { Model } from "./model.fixture.ts";
import { settings } from "./settings.ts";
import { Sweeper } from "./sweeper.ts";

const OWNERS = [AITrainingJob, TrainJob, RayJob];
const CHILDREN = [Pod, Service, Job];
const BODY = { spec: { containers: [] } };
const FINISHED = { status: { lifecycle: { phase: "Succeeded", since: "2020-01-01T00:00:00Z" } } };

function sweeperOf(model: Model, environment = {}) {
  const ignore = () => undefined;
  const failures: unknown[] = [];
  const failed = (_: KubeObject, error: unknown) => void failures.push(error);
  const reporter = { collected: async () => undefined, wouldCollect: ignore, warn: ignore, swept: ignore, failed };
  const sweeper = new Sweeper(model.cached, model.live, reporter, readSettings(settings, environment), []);
  const catchUp = () => [...OWNERS, ...CHILDREN].forEach((kind) => model.catchUp(kind));
  const sweep = (deletedUids: string[] = []) => {
    sweeper.renewAllowance();
    return sweeper.sweep({ labelled: [], deletedUids: new Set(deletedUids) }, Date.now(), new AbortController().signal);
  };
  return { sweep, catchUp, failures };
}

// Few names, so that namesakes are common.
const place = { namespace: fc.constantFrom("a", "b"), name: fc.constantFrom("x", "y") };
const change = fc.record({
  does: fc.constantFrom(
    ...(["create", "create", "spawn", "spawn", "spawnRemote", "delete", "deleteChild", "orphan"] as const),
    ...(["adopt", "keep", "finish", "extend", "ownerCache", "childCache", "childCache"] as const),
  ),
  owner: fc.record({ kind: fc.constantFrom(...OWNERS.slice(0, 2)), ...place }),
  child: fc.record({ kind: fc.constantFrom(...CHILDREN.slice(0, 2)), ...place }),
});
type Change = typeof change extends fc.Arbitrary<infer T> ? T : never;

function carryOut(
  model: Model,
  { does, owner: { kind: ownerKind, ...at }, child: { kind, ...remote } }: Change,
): unknown {
  const local = { ...remote, namespace: at.namespace };
  const [owner, child] = [model.get(ownerKind, at), model.get(kind, local)];
  switch (does) {
    case "create":
      return owner ?? model.create(ownerKind, { ...at, annotations: { [TTL]: "60" } });
    case "spawn":
      return child ?? (owner && model.create(kind, { ...local, ...ownedBy(owner) }, BODY));
    case "spawnRemote":
      return model.get(kind, remote) ?? (owner && model.create(kind, { ...remote, ...labelledAs(owner) }, BODY));
    case "delete":
      return owner && model.remove(owner);
    case "deleteChild":
      return child && model.remove(child);
    case "orphan":
      for (const each of model.truth.values())
        if (owner && each.metadata.ownerReferences?.[0]?.uid === owner.metadata.uid)
          model.update(each, { ownerReferences: [] });
      return owner && model.remove(owner);
    case "adopt":
      return owner && child && model.update(child, { ownerReferences: [controllerReference(owner)] });
    case "keep":
      return child && model.update(child, { annotations: { ...child.metadata.annotations, [KEEP]: "" } });
    case "finish":
      return owner && model.update(owner, {}, FINISHED);
    case "extend":
      return owner && model.update(owner, { annotations: { [TTL]: "99999d" } });
    case "ownerCache":
      return model.catchUp(ownerKind);
    case "childCache":
      return model.catchUp(kind);
  }
}

function isOrphan(model: Model, object: KubeObject) {
  const uid = ownerUidOf(object);
  return (
    uid !== undefined && !isKept(object) && ![...model.truth.values()].some(({ metadata }) => metadata.uid === uid)
  );
}

test("whatever the owners, UIDs and cache lag, nothing live is deleted, and every orphan is in the end", async () => {
  let deletions = 0;
  const changes = fc.array(change, { maxLength: 40, size: "max" });
  const rounds = fc.array(fc.record({ before: changes, during: changes, rumours: fc.boolean() }), {
    minLength: 2,
    maxLength: 6,
  });
  const property = fc.asyncProperty(rounds, async (all) => {
    const model = new Model();
    const { sweep, catchUp, failures } = sweeperOf(model);
    const victims: KubeObject[] = [];
    model.onDelete = (object) => {
      deletions++;
      const expired = isFinished(lifecycleOf(object)) && object.metadata.annotations?.[TTL] === "60";
      if (!expired && !isOrphan(model, object)) victims.push(object);
    };
    for (const { before, during, rumours } of all) {
      for (const each of before) carryOut(model, each);
      const left = [...during];
      model.meanwhile = () => left.splice(0, 3).forEach((each) => carryOut(model, each));
      await sweep(rumours ? [...model.truth.values()].map(({ metadata }) => metadata.uid) : []);
    }
    model.meanwhile = () => undefined;
    for (const _ of ["the expired", "their children"]) await Promise.resolve(catchUp()).then(() => sweep());
    const orphans = [...model.truth.values()].filter((object) => isOrphan(model, object));
    expect({ victims, orphans, failures }).toEqual({ victims: [], orphans: [], failures: [] });
  });
  await fc.assert(property, { seed: 5, numRuns: 600 });
  expect(deletions).toBeGreaterThan(600);
});

test("an object that cannot be deleted uses none of the cap, and holds up no other", async () => {
  const model = new Model();
  const owner = model.create(RayJob, { namespace: "a", name: "gone" });
  for (const name of ["refused", "b", "c"]) model.create(Pod, { namespace: "a", name, ...ownedBy(owner) }, BODY);
  model.remove(owner);
  model.onDelete = ({ metadata }) => {
    if (metadata.name === "refused") throw new ApiError(403, "Forbidden", "a policy says no");
  };
  const { sweep, catchUp, failures } = sweeperOf(model, { GC_MAX_DELETIONS: "1" });
  catchUp();
  await sweep();
  expect([[...model.truth.keys()], failures.length]).toEqual([["Pod/a/refused", "Pod/a/c"], 1]);
});

test.for([
  ["has a kept pod", {}, { [KEEP]: "" }, true],
  [
    "has a controller that might make it again",
    {
      ownerReferences: [
        { apiVersion: "argoproj.io/v1alpha1", kind: "Workflow", name: "w", uid: "w", controller: true },
      ],
    },
    {},
    true,
  ],
  ["has neither", {}, {}, false],
] satisfies [string, object, object, boolean][])(
  "the default time to live, for a workload that %s",
  async ([, metadata, annotations, stays]) => {
    const model = new Model();
    const owner = model.create(TrainJob, { namespace: "a", name: "done", ...metadata }, FINISHED);
    const job = model.create(Job, { namespace: "a", name: "job", ...ownedBy(owner) });
    model.create(Pod, { namespace: "a", name: "pod", ...ownedBy(job), annotations }, BODY);
    const { sweep, catchUp } = sweeperOf(model, { GC_DEFAULT_TTL: "1h" });
    catchUp();
    await sweep();
    expect(model.get(TrainJob, owner.metadata) !== undefined).toBe(stays);
  },
);
