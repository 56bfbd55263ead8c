import { defaultClientConditions, defineConfig } from "vite";

export default defineConfig({
  root: "web",
  resolve: { conditions: ["@remuda/source", ...defaultClientConditions] },
  build: {
    outDir: "../dist",
    emptyOutDir: true,
    // The pages' policy allows no data: address.
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 1000,
    license: { fileName: "licenses.md" },
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
});
