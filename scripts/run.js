// Runs a TypeScript program of this repository, which Node 20 cannot do by itself: node scripts/run.js FILE [ARGS...]
import { rmSync } from "node:fs";
import { build } from "esbuild";
import { bundling } from "./bundling.js";

const [entry] = process.argv.splice(2, 1);
const bundle = new URL(`../node_modules/.cache/run-${process.pid}.mjs`, import.meta.url);
// Playwright reads files beside its own code.
const external = ["playwright-core"];
await build({ ...bundling, external, entryPoints: [entry], outfile: decodeURI(bundle.pathname), sourcemap: "inline" });
process.on("exit", () => rmSync(bundle));
process.setSourceMapsEnabled(true);
await import(bundle.href);
