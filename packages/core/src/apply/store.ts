import type { Client } from "../kube/index.ts";
import type { Kind, KubeObject, Ref } from "../resources/index.ts";

/** How the apply client reaches one kind. A kind with no cache is read live, and is never pruned. */
export interface Store<T extends KubeObject = KubeObject> {
  client: Client<T>;
  cache?: {
    get(ref: Ref): T | undefined;
    ownedBy(owner: KubeObject): T[];
    addIndexer(name: string, indexer: (object: T) => readonly (string | undefined)[]): void;
    getByIndex(name: string, value: string): T[];
  };
}

export type Stores = (kind: Kind) => Store;
