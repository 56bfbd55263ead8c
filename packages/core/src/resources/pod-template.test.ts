import fc from "fast-check";
import { expect, test } from "vitest";
import { InvalidSpec } from "./invalid.ts";
import { container, podSpec, readPodTemplate } from "./pod-template.ts";

const seeded = { seed: 9, numRuns: 500 };
const main = { name: "main" };
const withFields = (pod: object, fields: object) => ({ spec: { containers: [{ ...main, ...fields }], ...pod } });
const podField = fc.constantFrom(...Object.keys(podSpec.shape).filter((field) => field !== "containers"));
const containerField = fc.constantFrom(...Object.keys(container.shape).filter((field) => field !== "name"));

test("any optional field that is null is read as absent", () => {
  const nulls = (field: fc.Arbitrary<string>) => fc.dictionary(field, fc.constant(null));
  const property = fc.property(nulls(podField), nulls(containerField), (pod, fields) => {
    expect(readPodTemplate({ metadata: null, ...withFields(pod, fields) }, "at")).toStrictEqual(withFields({}, {}));
  });
  fc.assert(property, seeded);
});

test("any value of a container's field is read, or refused by that field's name", () => {
  const property = fc.property(containerField, fc.jsonValue({ maxDepth: 3 }), (field, value) => {
    try {
      readPodTemplate(withFields({}, { [field]: value }), "at");
    } catch (error) {
      expect(error instanceof InvalidSpec && error.field).toContain(`at.spec.containers[0].${field}`);
    }
  });
  fc.assert(property, seeded);
});

test("any text is kept exactly, in fields that are known and in those that are not", () => {
  const property = fc.property(fc.string({ unit: "binary" }), (text) => {
    const template = withFields({ hostname: text }, { args: [text], env: [{ name: "A", value: text }] });
    expect(readPodTemplate(template, "at")).toEqual(template);
  });
  fc.assert(property, seeded);
});
