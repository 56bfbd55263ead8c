import { NODE_FAILURE } from "@remuda/core/resources";

/** A stand-in for the AttemptRecord of a workload that a node's hardware has failed. */
export function evidenceAgainst(node: string, user: string, namespace: string) {
  const name = `evidence-${crypto.randomUUID()}`;
  const time = new Date().toISOString();
  const failure = { node, nodes: 1, workload: name, user, cause: "Hardware" };
  return {
    metadata: { namespace, name, annotations: { [NODE_FAILURE]: JSON.stringify(failure) } },
    spec: {
      workload: { kind: "Job", name },
      attempt: 1,
      recorded: time,
      failure: { cause: "Hardware", message: "a stand-in", time },
      logs: [],
    },
  };
}
