import { z } from "zod";
import { rules } from "../fields.ts";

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
