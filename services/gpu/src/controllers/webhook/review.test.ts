import fc from "fast-check";
import { expect, test } from "vitest";
import { review } from "./review.ts";

test("any pod is allowed, or refused by the name of a field", () => {
  const names = ["gpu", "gpumem", "gpucores", "gpumem-percentage"].map((name) => `nvidia.com/${name}`);
  const amount = fc.oneof(fc.nat(120), fc.constantFrom("1", "500m", "1e3", "1.5Gi", null), fc.jsonValue());
  const container = fc.record({
    name: fc.constant("main"),
    resources: fc.record({ limits: fc.dictionary(fc.constantFrom("cpu", ...names), amount, { maxKeys: 2 }) }),
  });
  const spec = fc.oneof(fc.record({ containers: fc.array(container, { maxLength: 2 }) }), fc.jsonValue());
  const noFit = { allowed: false, status: { code: 422, message: expect.stringMatching(/^spec\S*: /) } };
  const property = fc.property(spec, (spec) => {
    expect(review({ uid: "uid", object: { metadata: {}, spec } })).toMatchObject({
      response: expect.toBeOneOf([expect.objectContaining({ uid: "uid", allowed: true }), { uid: "uid", ...noFit }]),
    });
  });
  fc.assert(property, { seed: 9, numRuns: 500 });
});
