import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

const conditions = ["@remuda/source", "node"];

const simulatedNodes = {
  globalSetup: "test/support/fetch-programs.ts",
  // These limits only end a test that hangs. A shared machine can be five times as slow for a while.
  testTimeout: 240_000,
  hookTimeout: 300_000,
  expect: { poll: { timeout: 60_000, interval: 150 } },
  maxWorkers: 2,
  sequence: { groupOrder: 1 },
};

// One file at a time, and beside no other tier: Ray exits if it is short of CPU while it starts.
const realNode = {
  testTimeout: 600_000,
  hookTimeout: 900_000,
  expect: { poll: { timeout: 300_000, interval: 250 } },
  maxWorkers: 1,
  sequence: { groupOrder: 2 },
};

/** These kill processes or wait out timeouts, so `npm test` leaves them to `npm run test:long`. */
const slow = [
  "test/integration/{bad-input,gpu/ledger,gpu/scale,watcher/mirror}.test.ts",
  "test/integration/**/long/*.test.ts",
  "test/{faults,oracle,release,virtual}/*.test.ts",
];

const projects = [
  {
    name: "unit",
    include: ["{packages,services}/*/{src,web}/**/*.test.ts", "test/{fuzz,generated}/*.test.ts"],
    testTimeout: 120_000,
    isolate: false,
    sequence: { groupOrder: 0 },
  },
  { name: "integration", include: ["test/{integration,conformance}/**/*.test.ts"], exclude: slow, ...simulatedNodes },
  { name: "e2e", include: ["test/e2e/node.test.ts"], ...realNode },
  { name: "long-integration", include: slow, ...simulatedNodes },
  { name: "long-e2e", include: ["test/e2e/*.test.ts"], exclude: ["test/e2e/node.test.ts"], ...realNode },
  { name: "cluster", include: ["test/e2e/cluster/*.test.ts"], ...realNode },
  {
    name: "faults",
    include: ["test/faults/campaign.ts"],
    testTimeout: 3_600_000,
    hookTimeout: 180_000,
    // A schedule mostly waits.
    maxConcurrency: Number(process.env.FAULT_RIGS ?? 2 * availableParallelism()),
    sequence: { groupOrder: 3 },
  },
];

export default defineConfig({
  resolve: { conditions },
  ssr: { resolve: { conditions } },
  test: { projects: projects.map((test) => ({ extends: true, test })) },
});
