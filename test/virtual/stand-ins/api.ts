import { ApiError, type Request } from "@remuda/core/kube";
import type { Pod, Ref } from "@remuda/core/resources";
import type { Deletion, Store, Stored } from "./store.ts";

const PATH = /^\/(?:api\/v1|apis\/[^/]+\/[^/]+)(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?(?:\/(status))?$/;

/** Answers the requests of `Client` from a store. One that it does not know is an error, and never a guess. */
export function serve(store: Store, request: Request, admit: (pod: Pod) => Pod = (pod) => pod): unknown {
  const { method, path, query, headers } = request;
  const [, namespace, plural, name, subresource] = PATH.exec(path) ?? [];
  // No optional API is installed.
  if (!plural) throw new ApiError(404, "NotFound", `${path} is not served`);
  const ref = { namespace, name: name ?? "" };
  const body = request.body as Stored;

  switch (method) {
    case "GET":
      return name ? store.existing(plural, ref) : list(store, plural, namespace, query?.labelSelector);
    case "POST": {
      const object = plural === "pods" ? admit(body as Pod) : { ...body, status: undefined };
      if (!query?.dryRun) return store.create(plural, object);
      return {
        ...object,
        metadata: { ...object.metadata, uid: "dry-run", creationTimestamp: new Date().toISOString() },
      };
    }
    case "PUT":
      return store.update(plural, body, subresource);
    case "DELETE":
      return store.delete(plural, ref, request.body as Deletion);
    case "PATCH": {
      const type = headers?.["content-type"];
      if (type === "application/merge-patch+json") return store.patch(plural, ref, body, subresource);
      if (type === "application/strategic-merge-patch+json" && plural === "pods" && subresource)
        return store.patch(plural, ref, withOtherConditions(store, ref, body as Pod), subresource);
      throw new Error(`the stand-in API server has no ${String(type)} of ${path}`);
    }
  }
}

function list(store: Store, plural: string, namespace: string | undefined, selector: unknown) {
  const terms = typeof selector === "string" ? selector.split(",").map((term) => term.split("=")) : [];
  const items = [...store.table(plural).values()].filter(
    ({ metadata: { labels = {}, namespace: own } }) =>
      (!namespace || own === namespace) &&
      terms.every(([key = "", value]) => (value === undefined ? key in labels : labels[key] === value)),
  );
  return { metadata: { resourceVersion: String(store.version) }, items };
}

/** A strategic patch merges conditions by their type. */
function withOtherConditions(store: Store, ref: Ref, patch: Pod) {
  const { conditions: given = [] } = patch.status ?? {};
  const { conditions: held = [] } = (store.existing("pods", ref) as Pod).status ?? {};
  const conditions = [...new Map([...held, ...given].map((each) => [each.type, each])).values()];
  return { ...patch, status: { ...patch.status, conditions } };
}
