#!/usr/bin/env node
import { messageOf } from "@remuda/core/resources";
import { plain } from "./output/text.ts";
import { createProgram } from "./program/program.ts";

// A reader that has had enough, such as `head`, is no error.
process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : 1));

try {
  await createProgram().parseAsync();
} catch (error) {
  console.error(`error: ${plain(messageOf(error))}`);
  process.exitCode = 1;
}
// Open connections would keep the process alive, and a pipe may not have taken all the output yet.
process.stdout.write("", () => process.exit());
