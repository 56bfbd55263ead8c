import fc from "fast-check";
import { expect, test } from "vitest";
import { readNatsUrl } from "./nats-url.ts";

const seeded = { seed: 9, numRuns: 500 };

test.for<[string, string, string?, string?]>([
  ["nats://a:4222,nats://b:4222", "nats://a:4222,nats://b:4222"],
  ["a:4222", "a:4222"],
  ["me:secret@a:4222", "a:4222", "me", "secret"],
  ["nats://a:4222,tls://me:secret@b", "nats://a:4222,tls://b", "me", "secret"],
  ["nats://me:p@ss,w/rd@a", "nats://a", "me", "p@ss,w/rd"],
  ["nats://me:100%@a", "nats://a", "me", "100%"],
])("%s", ([text, url, user, password]) => {
  expect(readNatsUrl(text)).toEqual({ url, user, password });
});

test("any credentials that are percent-encoded are read back, and leave the address", () => {
  const text = fc.string({ unit: "grapheme", minLength: 1 });
  const property = fc.property(text, text, (user, password) => {
    const given = `${encodeURIComponent(user)}:${encodeURIComponent(password)}@`;
    const url = "nats://a:4222,nats://b:4222";
    expect(readNatsUrl(url.replaceAll("//", () => `//${given}`))).toEqual({ url, user, password });
  });
  fc.assert(property, seeded);
});

test("no part of a password that is not encoded stays in the address", () => {
  const property = fc.property(fc.string({ unit: fc.constantFrom(..."a@,:#?%$ ".split("")) }), (password) => {
    expect(readNatsUrl(`nats://me:${password}@a:4222`).url).toBe("nats://a:4222");
  });
  fc.assert(property, seeded);
});
