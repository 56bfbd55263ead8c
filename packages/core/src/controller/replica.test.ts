import fc from "fast-check";
import { expect, test } from "vitest";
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
