// Bundles the package in the working directory into dist/main.js: one file starts faster and holds less memory.
import { build } from "esbuild";
import { bundling } from "./bundling.js";

await build({ ...bundling, entryPoints: ["src/main.ts"], outfile: "dist/main.js" });
