import fc from "fast-check";
import { expect, test } from "vitest";
import { BadSettings, commonSettings, readSettings } from "./settings.ts";

const read = (values: Record<string, string>) => readSettings(commonSettings, { NATS_URL: "nats://a:4222", ...values });

test("an empty variable is an absent one, and a list may have spaces", () => {
  expect(read({ LEASE_SECONDS: "", NAMESPACES: "a, b", NATS_URL: "a, tls://b:1" })).toMatchObject({
    LEASE_SECONDS: 10,
    HTTP_PORT: 8080,
    POD_NAMESPACE: "remuda-system",
    NAMESPACES: ["a", "b"],
  });
});

test.for([
  ["NATS_URL", ""],
  ["NATS_URL", "http://a"],
  ["LEASE_SECONDS", "0"],
  ["LEASE_SECONDS", "ten"],
  ["HTTP_PORT", "80.5"],
  ["NAMESPACES", "a,,b"],
  ["POD_NAMESPACE", "Team"],
  ["LOG_LEVEL", "loud"],
] as const)("%s=%j is refused by name", ([name, value]) => {
  expect(() => read({ [name]: value })).toThrow(new RegExp(`^${name}: `));
});

test("an error does not repeat a password", () => {
  expect(() => read({ NATS_URL: "nats://me:hunter2@a" })).toThrow(/^(?!.*hunter2)NATS_URL/);
});

test("any value of any variable is taken, or refused by name", () => {
  fc.assert(
    fc.property(fc.constantFrom(...Object.keys(commonSettings)), fc.string({ unit: "binary" }), (name, value) => {
      try {
        return Boolean(read({ [name]: value }));
      } catch (error) {
        return error instanceof BadSettings && error.message.startsWith(`${name}: `);
      }
    }),
    { seed: 1, numRuns: 300 },
  );
});
