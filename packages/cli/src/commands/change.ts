import { cancel, resume, rerun as submitCopy, suspend } from "@remuda/client";
import { submitAndFollow } from "../follow/submit-and-follow.ts";
import type { Session } from "../session.ts";

const CHANGES = {
  suspend: { change: suspend, done: "suspended", needless: "was suspended already" },
  resume: { change: resume, done: "resumed", needless: "is not suspended" },
  cancel: { change: cancel, done: "cancelled", needless: "was gone already" },
};

/** Every name is looked up first, so that a typo in one changes nothing. */
export async function changeEach(
  session: Session,
  verb: keyof typeof CHANGES,
  names: readonly string[],
): Promise<void> {
  const { change, done, needless } = CHANGES[verb];
  for (const target of await Promise.all(names.map((name) => session.target(name)))) {
    const count = await change(session.kube, target);
    const jobs = target.sweep ? ` (${count} of ${target.workloads.length} jobs)` : "";
    console.log(`${target.label} ${count > 0 ? done + jobs : needless}`);
  }
}

export async function rerun(
  session: Session,
  name: string,
  options: { name?: string; failed?: boolean; follow?: boolean },
): Promise<void> {
  const target = await session.target(name);
  await submitAndFollow(session, options.follow ?? false, () => submitCopy(session.kube, target, options));
}
