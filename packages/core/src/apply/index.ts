export * from "./apply.ts";
export * from "./child.ts";
export * from "./errors.ts";
export { ownerUidOf, remoteOwnerOf } from "./ownership.ts";
export * from "./store.ts";
