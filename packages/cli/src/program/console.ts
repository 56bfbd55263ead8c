import { type Command, Option } from "commander";
import { serveConsole } from "../commands/console.ts";
import { type Connect, examples, repeated, wholeFrom } from "./options.ts";

export function addConsole(program: Command, connect: Connect): void {
  program
    .command("console")
    .summary("serve the web console")
    .description("Serves the web console on loopback with your own kubeconfig, and prints the address to open.")
    .option("--port <number>", "the port, instead of any that is free", wholeFrom(0))
    .option("--price <model=price>", "the price of a GPU hour, for the Usage screen", repeated)
    .option("--topology-levels <labels>", "the node labels that group the map, widest first and comma-separated")
    .addOption(
      new Option(
        "--sign-in <mode>",
        "whose rights to use: yours, a visitor's token's, or those of the user that a proxy names",
      )
        .choices(["local", "token", "proxy"])
        .default("local"),
    )
    .option("--address <ip>", "with token or proxy, where to listen instead of loopback: an address, or all")
    .option("--url <origin>", "with token or proxy, where people reach it")
    .option("--user-header <name>", "where the proxy names the user", "X-Forwarded-User")
    .option("--groups-header <name>", "where the proxy names the user's groups", "X-Forwarded-Groups")
    .addHelpText(
      "after",
      examples(
        ["remuda console", "Look at the cluster in a browser"],
        ["remuda console --port 8400 --price H100=4.20", "Keep the same port, and show costs"],
      ),
    )
    .action((options) => serveConsole(connect(), options));
}
