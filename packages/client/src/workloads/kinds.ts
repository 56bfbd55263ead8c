import { type Kind, type KubeObject, workloadKinds } from "@remuda/core/resources";

/** Finds a kind by any name that kubectl knows it by: `TrainJob`, `trainjobs`, `trainjobs.trainer.kubeflow.org`, `aitj`. */
export function kindNamed(name: string, among: readonly Kind[]): Kind | undefined {
  const namesOf = ({ kind, plural, group, crd }: Kind): string[] =>
    [kind.toLowerCase(), plural, ...(crd?.shortNames ?? [])].flatMap((each) => [each, `${each}.${group}`]);
  return among.find((kind) => namesOf(kind).includes(name.toLowerCase()));
}

/** Like `kindNamed`, and throws if there is none. */
export function findKind(name: string, among: readonly Kind[]): Kind {
  const found = kindNamed(name, among);
  if (found) return found;
  throw new Error(`"${name}" is not one of ${among.map(({ kind }) => kind.toLowerCase()).join(", ")}`);
}

export function splitTarget(target: string): [kind: string, name: string | undefined] {
  const slash = target.indexOf("/");
  return slash < 0 ? [target, undefined] : [target.slice(0, slash), target.slice(slash + 1) || undefined];
}

/** `trainjob/llama`, which `remuda why` and kubectl both take. */
export function label(kind: string, name: string | undefined): string {
  return name ? `${kind.toLowerCase()}/${name}` : kind.toLowerCase();
}

export function labelOf({ kind, metadata }: { kind: string; metadata: { name: string } }): string {
  return label(kind, metadata.name);
}

export function kindOf(workload: KubeObject): Kind {
  return findKind(workload.kind, workloadKinds);
}
