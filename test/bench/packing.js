// Node 20 cannot run TypeScript, so the benchmark is bundled first.
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "esbuild";

const outfile = fileURLToPath(new URL("../../node_modules/.cache/bench-packing.mjs", import.meta.url));
await build({
  entryPoints: [fileURLToPath(new URL("packing/main.ts", import.meta.url))],
  outfile,
  bundle: true,
  platform: "node",
  format: "esm",
  conditions: ["@remuda/source"],
  banner: { js: 'import { createRequire as from } from "node:module"; const require = from(import.meta.url);' },
});
await import(pathToFileURL(outfile).href);
