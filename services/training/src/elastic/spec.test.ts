import { InvalidSpec } from "@remuda/core/resources";
import fc from "fast-check";
import { expect, test } from "vitest";
import { type AIJobBuilder, aiJob, replicas } from "../../../../test/support/elastic.ts";
import { stored } from "./job.fixture.ts";
import { readExitCodes, readSpec } from "./spec.ts";

test.for<[string | number, number[]]>([
  ["137,128", [137, 128]],
  ["137, 128", [137, 128]],
  [" 137 128,\r\n", [137, 128]],
  [137, [137]],
  ["", []],
])("restartingExitCode %j means %j", ([written, codes]) => {
  expect(readExitCodes(written)).toEqual(codes);
});

test("any list of exit codes is read back, and any other text is read or refused by name", () => {
  const lists = fc.property(fc.array(fc.nat(255)), fc.constantFrom(",", ", ", " ,\t"), (codes, separator) => {
    expect(readExitCodes(codes.join(separator))).toEqual(codes);
  });
  const texts = fc.property(fc.string({ unit: fc.constantFrom(..."0129, -.xe٣".split("")) }), (text) => {
    try {
      return readExitCodes(text).every((code) => Number.isInteger(code) && code >= 0 && code <= 255);
    } catch (error) {
      return error instanceof InvalidSpec && error.field === "spec.restartingExitCode";
    }
  });
  fc.assert(lists, { seed: 5 });
  fc.assert(texts, { seed: 5, numRuns: 1000 });
});

const ports = Array.from({ length: 8 }, (_, i) => ({ name: `aitj-${i}`, containerPort: 2000 + i }));

test.for<[string, AIJobBuilder]>([
  ["spec.replicaSpecs: needs at least one role", aiJob()],
  ["spec.replicaSpecs.w.template.spec:", aiJob().role("w", replicas(1).with({ template: undefined }))],
  ["spec.replicaSpecs.PS: differs from ps only in letter case", aiJob().role("PS").role("ps")],
  ["spec.replicaSpecs.my_role: a role's name", aiJob().role("my_role")],
  ["shorten it by 2", aiJob("j".repeat(60)).role("w", replicas(11))],
  ["metadata.name: cannot name the Service v1.2-w-0", aiJob("v1.2").role("w")],
  [
    "spec.replicaSpecs.w.replicas: 5 is above maxReplicas, which is 4",
    aiJob().role("w", replicas(5).elastic("Manual", 1, 4)),
  ],
  ["spec.replicaSpecs.w.minReplicas: 5 is above", aiJob().role("w", replicas(5).elastic("Auto", 5, 4))],
  ["spec.replicaSpecs.w.maxReplicas: makes 9999 pods", aiJob().role("w", replicas(1).elastic("Auto", 1, 9999))],
  ["would not fit in a variable", aiJob().role("w", replicas(1000).container({ ports }))],
  ['resources.limits.cpu: "two"', aiJob().role("w", replicas(1).container({ resources: { limits: { cpu: "two" } } }))],
  ['spec.restartingExitCode: "137128"', aiJob().role("w").with({ restartingExitCode: 137128 })],
])("refuses with: %s", ([message, job]) => {
  expect(() => readSpec(stored(job))).toThrow(message);
});

test("a name with dots will do for a job that needs no Service", () => {
  expect(readSpec(stored(aiJob("v1.2").role("w", replicas(1).container({ name: "main" })))).roles).toMatchObject([
    { hasServices: false, ports: [] },
  ]);
});
