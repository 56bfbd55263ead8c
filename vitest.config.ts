import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

const conditions = ["@remuda/source", "node"];
const cluster = { testTimeout: 60_000, hookTimeout: 180_000, expect: { poll: { timeout: 20_000, interval: 50 } } };

/** Files that take minutes start first, so that no worker is left alone with one at the end. */
class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const isLong = ({ moduleId }: TestSpecification) => Number(/test\/(e2e|faults)\//.test(moduleId));
    return (await super.sort(files)).toSorted((a, b) => isLong(b) - isLong(a));
  }
}

export default defineConfig({
  resolve: { conditions },
  ssr: { resolve: { conditions } },
  test: {
    sequence: { sequencer: LongestFirst },
    projects: [
      {
        extends: true,
        test: {
          name: "unit",
          include: ["{packages,services}/*/src/**/*.test.ts", "test/generated/*.test.ts"],
          testTimeout: 30_000,
          isolate: false,
          sequence: { groupOrder: 0 },
        },
      },
      {
        extends: true,
        test: {
          name: "integration",
          include: ["test/{integration,conformance,faults,release}/**/*.test.ts"],
          globalSetup: "test/support/fetch-programs.ts",
          ...cluster,
          maxWorkers: 2,
          sequence: { groupOrder: 1 },
        },
      },
      {
        extends: true,
        test: {
          name: "e2e",
          include: ["test/e2e/**/*.test.ts"],
          testTimeout: 300_000,
          hookTimeout: 900_000,
          expect: { poll: { timeout: 180_000, interval: 250 } },
          maxWorkers: 2,
          sequence: { groupOrder: 1 },
        },
      },
      {
        extends: true,
        test: {
          name: "faults",
          include: ["test/faults/campaign.ts"],
          testTimeout: 3_600_000,
          hookTimeout: 180_000,
          // A schedule mostly waits.
          maxConcurrency: Number(process.env.FAULT_RIGS ?? 2 * availableParallelism()),
          sequence: { groupOrder: 2 },
        },
      },
    ],
  },
});
