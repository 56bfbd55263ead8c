import type { NodeLock } from "./backend.ts";

const NAMESPACE = /^[a-z\d][a-z\d-]{0,62}$/;
const NAME = /^[a-z\d][a-z\d.-]{0,252}$/;

/** A lock whose holder is no pod's name has none, and so expires. The API server would refuse to look such a name up. */
export function readLock(time = "", namespace = "", name = ""): NodeLock {
  const pod = NAMESPACE.test(namespace) && NAME.test(name) ? { namespace, name } : undefined;
  return { since: Date.parse(time) || 0, pod };
}
