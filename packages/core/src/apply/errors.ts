import { type Kind, messageOf, type Ref } from "../resources/index.ts";

/** The API server turned a child away: a quota, a typo in a template, an admission policy. */
export class ChildRefused extends Error {
  override readonly name = "ChildRefused";

  constructor(
    readonly kind: Kind,
    readonly ref: Ref,
    cause: unknown,
  ) {
    super(`${kind.kind} ${ref.name}: ${messageOf(cause)}`, { cause });
  }
}

/** A child's name is held by an object that belongs to something else. */
export class NameTaken extends Error {
  override readonly name = "NameTaken";

  constructor(
    readonly kind: Kind,
    readonly ref: Ref,
    holder: { kind: string; name: string } | undefined,
  ) {
    const whose = holder ? `belongs to another ${holder.kind} ${holder.name}` : "was not made by Remuda";
    super(`${kind.kind} ${ref.name} already exists and ${whose}; delete it, or choose another name`);
  }
}

/** Whether an error is about one child that could not be created or updated, and so names its `kind` and `ref`. */
export function isChildError(error: unknown): error is ChildRefused | NameTaken {
  return error instanceof ChildRefused || error instanceof NameTaken;
}
