import type { Kind, KubeObject, Manifest, Ref } from "../resources/index.ts";

/** One object that should exist, and how it is kept so. Without a namespace, it is in its owner's. */
export type Child = { kind: Kind; ref: Ref } & (
  | { policy: "apply"; build: () => Manifest }
  | { policy: "create-only"; build: () => Manifest; shared: boolean }
  | { policy: "patch"; build: () => Manifest; patch: (existing: KubeObject) => object | undefined }
  | { policy: "keep" }
);

/** Kept equal to the manifest by server-side apply. */
export function applied(kind: Kind, manifest: Manifest): Child {
  return { policy: "apply", kind, ref: manifest.metadata, build: () => manifest };
}

/**
 * Created if absent and never changed: pods, Jobs, generated Secrets. `build` runs only when it is absent.
 * With `shared`, an object of that name that nothing controls will do instead.
 */
export function createOnly(kind: Kind, ref: Ref, build: () => Manifest, { shared = false } = {}): Child {
  return { policy: "create-only", kind, ref, build, shared };
}

/**
 * Created if absent. Otherwise `patch` returns a merge patch, or undefined if all is well, and that is sent under a
 * resourceVersion precondition. It suits an object that something else edits too.
 */
export function patched<T extends KubeObject>(
  kind: Kind<T>,
  manifest: Manifest,
  patch: (existing: T) => object | undefined,
): Child {
  // The object that is passed back was found under `kind`.
  const untyped = (existing: KubeObject): object | undefined => patch(existing as T);
  return { policy: "patch", kind, ref: manifest.metadata, build: () => manifest, patch: untyped };
}

/** Spared from pruning, and not created again if it goes. */
export function kept(kind: Kind, { metadata }: KubeObject): Child {
  return { policy: "keep", kind, ref: metadata };
}
