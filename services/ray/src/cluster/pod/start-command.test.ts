import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { rayCluster } from "../../ray.fixture.ts";
import { readHead } from "../groups.ts";
import { startCommand } from "./start-command.ts";

const seeded = { seed: 9, numRuns: 40 };

/** The value of `--resources` as a real shell hands it to `ray`. */
function resourcesOf(head: Record<string, unknown>) {
  const command = startCommand(readHead(rayCluster().head(head).stored().spec), {}, {});
  const words = execFileSync("sh", ["-c", `ray() { printf '%s\\0' "$@"; }; ${command}`], { encoding: "utf8" });
  return JSON.parse(/--resources=([^\0]*)/.exec(words)?.[1] ?? "null");
}

const amountsNamed = (...pieces: string[]) =>
  fc.dictionary(fc.string({ unit: fc.constantFrom(...pieces), minLength: 1 }), fc.nat(64), { minKeys: 1, maxKeys: 3 });

test("a resource of any name reaches Ray unchanged, from JSON or from the group's field", () => {
  const property = fc.property(amountsNamed(..."a '\"\\$`;*語\n".split(""), "$(echo x)"), (amounts) => {
    const resources = Object.fromEntries(Object.entries(amounts).map(([name, amount]) => [name, String(amount)]));
    expect(resourcesOf({ rayStartParams: { resources: JSON.stringify(amounts) } })).toEqual(amounts);
    expect(resourcesOf({ resources })).toEqual(amounts);
  });
  fc.assert(property, seeded);
});

test("an accelerator joins the user's resources, however those are quoted", () => {
  const quoting = fc.constantFrom<(json: string) => string>(String, (json) => `'${json}'`, JSON.stringify);
  const property = fc.property(amountsNamed(..."a _:語".split("")), quoting, (amounts, quote) => {
    const container = { resources: { limits: { "google.com/tpu": 4 } } };
    const rayStartParams = { resources: quote(JSON.stringify(amounts)) };
    expect(resourcesOf({ container, rayStartParams })).toEqual({ ...amounts, TPU: 4 });
  });
  fc.assert(property, seeded);
});
