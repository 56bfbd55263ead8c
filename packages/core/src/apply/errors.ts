import { type Kind, messageOf, type Ref } from "../resources/index.ts";

/** The API server turned a child away: a quota, a typo in a template, an admission policy. */
export class ChildRefused extends Error {
  override readonly name = "ChildRefused";

  constructor(kind: Kind, { name }: Ref, cause: unknown) {
    super(`${kind.kind} ${name}: ${messageOf(cause)}`, { cause });
  }
}

/** A child's name is held by an object that belongs to something else. */
export class NameTaken extends Error {
  override readonly name = "NameTaken";

  constructor(kind: Kind, { name }: Ref, holder: { kind: string; name: string } | undefined) {
    const whose = holder ? `belongs to another ${holder.kind} ${holder.name}` : "was not made by Remuda";
    super(`${kind.kind} ${name} already exists and ${whose}; delete it, or choose another name`);
  }
}
