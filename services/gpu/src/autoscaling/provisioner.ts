import type { KubeObject } from "@remuda/core/resources";
import { controllerReference, hashJson, type Labels, type OwnerReference } from "@remuda/core/resources";
import type { WorkloadInfo } from "../scheduler/workload-info.ts";

/** A label on each object of a request for nodes: the UID of its claim. */
export const PLACEHOLDER = "remuda.dev/placeholder";

/** The claim for which nodes are asked. */
export interface Asker {
  namespace: string;
  uid: string;
}

export function askerOf({ metadata }: KubeObject): Asker {
  return { namespace: metadata.namespace ?? "", uid: metadata.labels?.[PLACEHOLDER] ?? "" };
}

/** How far a request for nodes has got. */
export interface Progress {
  /** When it was made, in epoch milliseconds. */
  since: number;
  /** Why the autoscaler has given it up. */
  failure?: string | undefined;
}

/** One way of asking a node autoscaler for the nodes of a whole gang. */
export interface Provisioner {
  /** Makes what is missing of the request for a workload's needs, and removes any for earlier needs. */
  ask(workload: WorkloadInfo): Promise<Progress>;
  withdraw(asker: Asker): Promise<void>;
  /** The claims that have a request now. */
  askers(): Promise<Asker[]>;
}

/** What the objects of one request have in common. They go with their claim. */
export function requestMetadata({ claim, uid, signature, waitId }: WorkloadInfo): {
  name: string;
  namespace: string;
  labels: Labels;
  ownerReferences: OwnerReference[];
} {
  return {
    name: `remuda-scale-up-${hashJson([waitId, signature], 10)}`,
    namespace: claim.metadata.namespace ?? "",
    labels: { [PLACEHOLDER]: uid },
    ownerReferences: [{ ...controllerReference(claim), blockOwnerDeletion: undefined }],
  };
}
