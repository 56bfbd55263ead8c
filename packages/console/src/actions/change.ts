import { cancel, findTarget, label, rerun, resume, suspend, type Target } from "@remuda/client";
import { z } from "zod";
import { Refusal } from "../failure.ts";
import { type WorkloadRef, workloadRef } from "../views/view.ts";
import type { Action } from "./action.ts";

const params = workloadRef.extend({
  verb: z.enum(["suspend", "resume", "cancel", "rerun"]),
  /** Of the workload that the person was looking at. A sweep has none. */
  uid: z.string().optional(),
});

const CHANGES = { suspend, resume, cancel };

export function refOf({ namespace, sweep, workloads: [first] }: Target): WorkloadRef {
  return sweep
    ? { namespace, kind: "Sweep", name: sweep }
    : { namespace, kind: first?.kind ?? "", name: first?.metadata.name ?? "" };
}

export const change: Action<typeof params, { copy?: WorkloadRef }> = {
  params,
  async run({ kube }, { verb, namespace, kind, name, uid }) {
    const target = await findTarget(kube, namespace, label(kind, name));
    if (uid && target.workloads[0]?.metadata.uid !== uid)
      throw new Refusal("invalid", `${target.label} has been replaced by another of the same name; look at it again`);
    if (verb === "rerun") return { copy: refOf(await rerun(kube, target, {})) };
    await CHANGES[verb](kube, target);
    return {};
  },
};
