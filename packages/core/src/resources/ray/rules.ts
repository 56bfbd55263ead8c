import { z } from "zod";
import { rules } from "../fields.ts";

/** Refuses at admission a feature that Remuda lacks. An object that was stored with it can still be changed and deleted. */
export function unsupported(what: string, unless = "false"): ReturnType<typeof rules> {
  return rules({
    rule: `${unless} || oldSelf.hasValue()`,
    optionalOldSelf: true,
    message: `Remuda does not support ${what}`,
  });
}

export const MULTIKUEUE = "kueue.x-k8s.io/multikueue";

export const managedBy = z
  .string()
  .meta(
    rules(
      { rule: "self == oldSelf", message: "managedBy cannot be changed" },
      {
        rule: `self in ['ray.io/kuberay-operator', '${MULTIKUEUE}']`,
        message: `managedBy must be ray.io/kuberay-operator or ${MULTIKUEUE}`,
      },
    ),
  )
  .describe(`With ${MULTIKUEUE}, Remuda leaves the object alone.`);

export const atomic = { "x-kubernetes-list-type": "atomic" };
