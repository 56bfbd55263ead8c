import { expect, test } from "vitest";
import { Changes } from "./changes.ts";

test("only what differs is sent again", () => {
  const changes = new Changes();
  const [a, b] = [
    { key: "a", gpus: 1 },
    { key: "b", gpus: 2 },
  ];
  const grown = { ...b, gpus: 3 };
  expect(changes.since({ items: [a, b] })?.items).toEqual({ changed: [a, b], order: ["a", "b"] });
  expect(changes.since({ items: [{ ...a }, b] })).toBeUndefined();
  expect(changes.since({ items: [a, grown] })?.items).toEqual({ changed: [grown] });
  expect(changes.since({ items: [grown] })?.items).toEqual({ changed: [], order: ["b"] });
  expect(changes.since({ items: [a, grown] })?.items).toEqual({ changed: [a], order: ["a", "b"] });
});
