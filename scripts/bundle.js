// Bundles the package in the working directory into dist/main.js: one file starts faster and holds less memory.
import { build } from "esbuild";
import { bundling } from "./bundling.js";

// zod/compile turns each schema into code at its first use. It must load before any schema is made.
await build({ ...bundling, inject: ["zod/compile"], entryPoints: ["src/main.ts"], outfile: "dist/main.js" });
