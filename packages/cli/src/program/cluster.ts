import { SERVICES } from "@remuda/sandbox";
import { Argument, type Command } from "commander";
import { doctor } from "../commands/doctor.ts";
import { serve } from "../commands/serve.ts";
import { up } from "../commands/up.ts";
import { type Connect, examples, output, wholeFrom } from "./options.ts";

/** The commands that start or check an installation. */
export function addClusterCommands(program: Command, connect: Connect): void {
  program
    .command("up")
    .summary("run a local cluster with Remuda and the examples")
    .description(
      "Runs a local cluster with Remuda, and submits the examples. With --kubeconfig or --context it runs only NATS " +
        "and the services, against that cluster, and submits nothing.",
    )
    .option("--once", "stop when the examples have ended, and fail unless all succeeded")
    .option("--simulated", "use simulated nodes, on which no workload code runs")
    .option("--nodes <count>", "run this many nodes instead of one", wholeFrom(1))
    .option("--stand-in-gpus", "leave this machine's NVIDIA cards alone, and book stand-ins for cards")
    .option("--demo", "with --simulated, fill a few dozen nodes with several teams' work instead of the examples")
    .option("--no-examples", "submit no examples")
    .addHelpText(
      "after",
      examples(
        ["remuda up --no-examples", "Start an empty local cluster"],
        ["remuda up --simulated --demo", "Try the console on a busy cluster, without root or a GPU"],
        ["remuda up --context staging", "Run the services on this machine, against a cluster of your own"],
      ),
    )
    .action((options) => up(connect(), options));

  program
    .command("serve")
    .summary("run the services in this process")
    .description(
      "Runs the services in this process. They take their settings from the environment, and a variable such as " +
        "RAY__NATS_USER holds for one service only.",
    )
    .addArgument(new Argument("[services...]", "which to run, instead of all five").choices(SERVICES))
    .addHelpText(
      "after",
      examples(
        ["remuda serve --kubeconfig config --nats-url nats://127.0.0.1:4222", "Run all five"],
        ["remuda serve watcher ray", "Run only what Ray needs"],
      ),
    )
    .action((names) => serve(connect(), names));

  program
    .command("doctor")
    .description("check a cluster and its installation of Remuda, and say how to mend what is wrong")
    .option("--before-install", "check only what could get in the way of installing the chart")
    .addOption(output("wide"))
    .addHelpText(
      "after",
      examples(["remuda doctor --context production", "Check an installation, as its administrator"]),
    )
    .action((options) => doctor(connect(), options));
}
