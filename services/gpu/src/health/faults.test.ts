import { expect, test } from "vitest";
import { exporterText } from "../../../../test/support/dcgm-stand-in.ts";
import { readExporter } from "./exporter.ts";
import { faultOf } from "./faults.ts";
import { onFailedCards } from "./victims.ts";

const now = new Date("2026-01-01T12:00:00Z");

/** A card's status after readings with these last Xids. Undefined is a round without an answer. */
function after(...xids: (number | undefined)[]) {
  let status = {};
  for (const xid of xids) {
    const text =
      xid === undefined ? "" : exporterText("n", [{ uuid: "u", utilization: 9, memoryMiB: 1, xid, pod: "a/p" }]);
    const [reading] = readExporter(text);
    const facts = { device: { metadata: {}, status }, card: { index: 0 }, node: {}, reading, conditions: [] };
    status = { fault: faultOf(facts as never, now), measured: reading && {} };
  }
  return status as { fault?: { reason: string } };
}

function stops(status: object, creationTimestamp = "2026-01-01T11:00:00Z") {
  const pod = { metadata: { namespace: "a", name: "p", creationTimestamp } };
  const devices = [status, {}].map((each) => ({ metadata: { name: "card" }, status: each }));
  return onFailedCards({ status: { members: [{ gpus: 1 }] } } as never, () => ({ pod, devices }) as never).length > 0;
}

test.for([
  ["outlasts the harmless Xids that follow it", [0, 48, 45, 43], "Xid48"],
  ["outlasts its exporter", [0, 79, undefined], "Xid79"],
  ["ends when the exporter begins anew with none", [0, 79, undefined, 0], undefined],
] as const)("a fault %s", ([, xids, reason]) => {
  expect(after(...xids).fault?.reason).toBe(reason);
});

test("an Xid that the first reading already has closes the card, and stops its user only if another follows", () => {
  expect([after(79, 79).fault?.reason, stops(after(79, 79))]).toEqual(["Xid79", false]);
  expect([stops(after(0, 79)), stops(after(79, 48))]).toEqual([true, true]);
});

test("a later pod of the same name is not stopped", () => {
  expect(stops(after(0, 79, undefined), "2026-01-01T12:00:05Z")).toBe(false);
});
