import { mkdirSync } from "node:fs";
import { cached, projectFile, run } from "@remuda/sandbox";
import { describeUnless } from "../support/prerequisites.ts";

/** Every commit that users may have installed, oldest first. Add each new release here. */
export const RELEASES = ["6074daf"];

const git = (...args: string[]) => run(["git", ...args], { cwd: projectFile() });

const isInHistory = (commit: string) =>
  git("cat-file", "-e", commit).then(
    () => true,
    () => false,
  );
const inHistory = await Promise.all(RELEASES.map(isInHistory));

/** The folder of a release, taken from the git history and built with its own dependencies. */
export function checkOut(commit: string) {
  return cached(`release-${commit}`, commit, {}, async (folder) => {
    mkdirSync(folder);
    await git("archive", "--output", `${folder}/source.tar`, commit);
    await run(["tar", "-xf", "source.tar"], { cwd: folder });
    await run([process.execPath, "scripts/ready.js"], { cwd: folder });
  });
}

export function describeEachRelease(name: string, body: (commit: string) => void) {
  for (const [i, commit] of RELEASES.entries()) {
    const missing = !inHistory[i] && `commit ${commit} is not in this checkout; run git fetch --unshallow`;
    describeUnless(missing, `${name} ${commit}`, () => body(commit));
  }
}
