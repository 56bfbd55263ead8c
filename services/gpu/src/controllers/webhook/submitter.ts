// Records who created each workload, in the annotation that `submitterOf` reads.
import { objectMeta, RAY_CLUSTER_OWNERS, SUBMITTED_BY, submitterOf, workloadKinds } from "@remuda/core/resources";
import { z } from "zod";
import type { AdmissionRequest, Verdict } from "./review.ts";

function isRayChild(object: string): string {
  const isOwner = `o.?controller.orValue(false) && o.kind in ${JSON.stringify(RAY_CLUSTER_OWNERS)}`;
  return `(request.kind.kind == 'RayCluster' && ${object}.metadata.?ownerReferences.orValue([]).exists(o, ${isOwner}))`;
}

/** `submitterOf` in CEL, with the empty string for none. */
function submitterIn(object: string): string {
  return `(${isRayChild(object)} ? '' : ${object}.metadata.?annotations[?'${SUBMITTED_BY}'].orValue(''))`;
}

function rulesFor(...operations: string[]): object[] {
  return workloadKinds.map(({ group, plural }) => ({
    apiGroups: [group],
    apiVersions: ["*"],
    operations,
    resources: [plural],
  }));
}

/** Only a request that would leave a wrong name fails closed, so an outage of this service stops no honest submission. */
export const SUBMITTER_WEBHOOKS: readonly { name: string; [field: string]: unknown }[] = [
  {
    name: "submitter.remuda.dev",
    rules: rulesFor("CREATE", "UPDATE"),
    matchConditions: [
      {
        name: "names-the-wrong-user",
        expression:
          `request.operation == 'CREATE' ? !(${submitterIn("object")} in ['', request.userInfo.username])` +
          ` : ${submitterIn("object")} != ${submitterIn("oldObject")}`,
      },
    ],
  },
  {
    name: "new.submitter.remuda.dev",
    rules: rulesFor("CREATE"),
    matchConditions: [
      { name: "names-nobody", expression: `!${isRayChild("object")} && ${submitterIn("object")} == ''` },
    ],
    failurePolicy: "Ignore",
    timeoutSeconds: 2,
  },
];

const workload = z.object({
  kind: z.string(),
  metadata: objectMeta.pick({ annotations: true, ownerReferences: true }),
});
const review = z.object({
  userInfo: z.object({ username: z.string() }),
  object: workload,
  oldObject: workload.nullish(),
});
const ofWorkload = z.object({ kind: z.object({ kind: z.enum(workloadKinds.map(({ kind }) => kind)) }) });

/** Gives a new workload its creator's name, and an edited one the name that it had. Undefined for any other kind. */
export function recordSubmitter(request: AdmissionRequest): Verdict | undefined {
  if (!ofWorkload.safeParse(request).success) return undefined;
  const { userInfo, object, oldObject } = review.parse(request);
  const value = {
    ...object.metadata.annotations,
    [SUBMITTED_BY]: oldObject ? submitterOf(oldObject) : userInfo.username,
  };
  const patch = [{ op: "add", path: "/metadata/annotations", value }];
  return { allowed: true, patchType: "JSONPatch", patch: Buffer.from(JSON.stringify(patch)).toString("base64") };
}
