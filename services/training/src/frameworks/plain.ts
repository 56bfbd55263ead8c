import type { Framework } from "./framework.ts";

/** For a runtime that names no framework: the pods get the job's own fields and nothing more. */
export const plain: Framework = {
  selects: () => true,
  render: () => ({ patches: [] }),
};
