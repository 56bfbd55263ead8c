import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeState } from "./state.ts";
import { eventSubject, filterSubject, markerSubject, refOfSubject, stateSubject } from "./subjects.ts";

const seeded = { seed: 1, numRuns: 500 };
const name = fc.string({ unit: "grapheme", minLength: 1 }).filter((text) => text !== ".");

test("an event's subject has the kind in lower case, _ for no namespace and _ for a dot", () => {
  expect(eventSubject("TrainJob", { namespace: "team-a", name: "llama.v2" }, "failed")).toBe(
    "remuda.events.v1.trainjob.team-a.llama_v2.failed",
  );
  expect(eventSubject("GPUDevice", { name: "a-0" }, "added")).toBe("remuda.events.v1.gpudevice._.a-0.added");
  expect(filterSubject({ namespace: "team-a", type: "failed" })).toBe("remuda.events.v1.*.team-a.*.failed");
});

test("any name is one plain token of a subject, and is read back from it", () => {
  fc.assert(
    fc.property(fc.option(name, { nil: undefined }), name, (namespace, name) => {
      const subject = stateSubject("pods", { namespace, name });
      expect(subject).toMatch(/^remuda\.state\.pods(\.[\w:%-]+){2}$/);
      expect(refOfSubject(subject)).toEqual({ namespace, name });
    }),
    seeded,
  );
});

test("arbitrary bytes and arbitrary JSON are never taken for state", () => {
  const forms = fc.record({
    is: fc.constantFrom("object", "stub", "tombstone", "marker"),
    object: fc.jsonValue(),
    metadata: fc.jsonValue(),
  });
  const json = fc.oneof(fc.jsonValue(), forms).map((value) => Buffer.from(JSON.stringify(value)));
  const subject = fc.constantFrom(markerSubject("pods"), stateSubject("pods", { namespace: "a", name: "b" }));
  fc.assert(
    fc.property(subject, fc.oneof(fc.uint8Array(), json), (on, data) => decodeState("pods", on, data) === undefined),
    seeded,
  );
});
