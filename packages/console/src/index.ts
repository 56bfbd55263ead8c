export type { ConsoleOptions, SignInOptions } from "./options.ts";
export * from "./server.ts";
