import fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { Client } from "../kube/index.ts";
import { type KubeObject, ServiceAccount } from "../resources/index.ts";
import { Cache } from "./cache.ts";
import { Replica } from "./replica.ts";

const ref = { namespace: "team", name: "a" };

/** The life of one name: each step changes its holder, deletes it, or makes a new one. */
function historyOf(deletions: boolean[]) {
  let uid = 0;
  let alive = false;
  return deletions.map((deletes, i) => {
    if (!alive) uid++;
    alive = !(alive && deletes);
    const metadata = { ...ref, uid: `uid-${uid}`, resourceVersion: String(i + 5), creationTimestamp: "" };
    return { gone: !alive, object: { apiVersion: "v1", kind: "ServiceAccount", metadata } };
  });
}

test("however the mirror's news and a process's own answers interleave, a cache only moves forward", () => {
  const lives = fc.array(fc.boolean(), { minLength: 1, maxLength: 10 }).map(historyOf);
  fc.assert(
    fc.property(lives, fc.infiniteStream(fc.nat()), (history, choices) => {
      const cache = new Cache(ServiceAccount);
      // Only `verify` reads live.
      const replica = new Replica(cache, {} as Client<KubeObject>, []);
      const versions: number[] = [];
      const buried = new Set<string>();
      cache.listen((before, after) => {
        if (!after) return void buried.add(before!.metadata.uid);
        expect(buried).not.toContain(after.metadata.uid);
        versions.push(Number(after.metadata.resourceVersion));
      });

      for (const { gone, object } of history) {
        const answer = history[choices.next().value % history.length]!;
        if (!answer.gone) replica.present(answer.object);
        if (gone) replica.deleted(object.metadata);
        else replica.fed(object);
      }
      expect(versions).toEqual([...new Set(versions)].sort((a, b) => a - b));
      expect(cache.get(ref)).toEqual(history.at(-1)!.gone ? undefined : history.at(-1)!.object);
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test("an object that this process deleted does not come back with the mirror's older news", () => {
  const [created, changed] = historyOf([false, false]);
  const cache = new Cache(ServiceAccount);
  const replica = new Replica(cache, {} as Client<KubeObject>, []);
  replica.fed(created!.object);
  replica.absent(ref, "uid-1");
  replica.fed(changed!.object);
  expect(cache.size).toBe(0);
});

describe("after etcd went back to version 20", () => {
  const at = (version: number, uid = "uid") => {
    const metadata = { ...ref, uid, resourceVersion: String(version), creationTimestamp: "" };
    return { apiVersion: "v1", kind: "ServiceAccount", metadata };
  };

  function replicaOf(stored: KubeObject[]) {
    const live = {
      async *pages() {
        yield { items: stored, resourceVersion: "20" };
      },
      get: async () => stored[0],
    };
    const cache = new Cache(ServiceAccount);
    return { cache, replica: new Replica(cache, live as unknown as Client<KubeObject>, []) };
  }

  test("a check that was interrupted leaves the next one to undo what was lost", async () => {
    const { cache, replica } = replicaOf([at(10)]);
    replica.fed(at(50));
    await expect(replica.verify(AbortSignal.timeout(1))).rejects.toThrow(/abort/);
    await replica.verify(new AbortController().signal);
    expect(cache.get(ref)).toEqual(at(10));
  });

  test.for(["creation", "deletion"])("a lost %s does not hide a namesake", async (lost) => {
    const { cache, replica } = replicaOf([]);
    if (lost === "creation") replica.fed(at(50));
    else replica.deleted(at(50).metadata);
    await replica.verify(new AbortController().signal);
    replica.fed(at(21, "namesake"));
    expect(cache.get(ref)).toEqual(at(21, "namesake"));
  });
});

describe("with a transform that leaves objects out", () => {
  const at = (version: number, wanted = false, uid = "uid") => {
    const labels: Record<string, string> = wanted ? { wanted: "yes" } : {};
    const metadata = { ...ref, uid, resourceVersion: String(version), creationTimestamp: "", labels };
    return { apiVersion: "v1", kind: "ServiceAccount", metadata };
  };

  /** `stored` is what the API server has. */
  function replicaOf(stored: KubeObject[] = []) {
    const reads: string[] = [];
    const live = {
      async *pages() {
        yield { items: stored, resourceVersion: "20" };
      },
      get: async ({ name }: { name: string }) => reads.push(name) && stored[0],
    };
    const cache = new Cache(ServiceAccount);
    const replica = new Replica(cache, live as unknown as Client<KubeObject>, []);
    replica.transform = (object) => (object.metadata.labels?.wanted ? object : undefined);
    return { cache, replica, reads, verify: () => replica.verify(new AbortController().signal) };
  }

  test("an object is cached from the version at which it is wanted, and stays", () => {
    const { cache, replica } = replicaOf();
    const versions = [at(5), at(6, true), at(7)].map((object) => {
      replica.fed(object);
      return cache.get(ref)?.metadata.resourceVersion;
    });
    expect(versions).toEqual([undefined, "6", "7"]);
    replica.fed(at(8, false, "namesake"));
    expect(cache.size).toBe(0);
  });

  test("an older answer does not bring in what was left out, and a read of the present version does", () => {
    const { cache, replica } = replicaOf();
    replica.fed(at(6));
    replica.present(at(5, true));
    expect(cache.size).toBe(0);
    replica.present(at(6));
    expect(cache.get(ref)).toEqual(at(6));
  });

  test("the check against a list reads nothing that was left out, unless it has changed unheard", async () => {
    const same = replicaOf([at(6)]);
    same.replica.fed(at(6));
    await same.verify();
    expect([same.reads, same.cache.size]).toEqual([[], 0]);

    const changed = replicaOf([at(9, true)]);
    changed.replica.fed(at(6));
    await changed.verify();
    expect(changed.cache.get(ref)).toEqual(at(9, true));
  });
});
