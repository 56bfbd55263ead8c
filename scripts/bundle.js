// Bundles the package in the working directory into dist/main.js: one file starts faster and holds less memory.
import { readFileSync } from "node:fs";
import { build } from "esbuild";
import { bundling } from "./bundling.js";

// zod/compile turns each schema into code at its first use. It must load before any schema is made.
await build({ ...bundling, inject: ["zod/compile"], entryPoints: ["src/main.ts"], outfile: "dist/main.js" });

// A service is also a library. That build leaves its dependencies out, so that a host and all its services share them.
const library = JSON.parse(readFileSync("package.json", "utf8")).exports?.["."].default;
if (library) await build({ ...bundling, packages: "external", entryPoints: ["src/index.ts"], outfile: library });
