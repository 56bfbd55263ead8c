import { basename } from "node:path";
import { parseDuration } from "@remuda/core/resources";
import { Command, InvalidArgumentError, Option } from "commander";
import manifest from "../package.json" with { type: "json" };
import { doctor } from "./commands/doctor.ts";
import { events } from "./commands/events.ts";
import { gpus } from "./commands/gpus.ts";
import { ls } from "./commands/ls.ts";
import { up } from "./commands/up.ts";
import { usage } from "./commands/usage.ts";
import { why } from "./commands/why.ts";
import { Session } from "./session.ts";

const ENVIRONMENT = `
NATS is reached through NATS_URL, with NATS_USER and NATS_PASSWORD or NATS_CREDS_FILE, and for TLS
NATS_CA_FILE, NATS_CERT_FILE and NATS_KEY_FILE. ls, why and gpus need only a kubeconfig.`;

export function createProgram(): Command {
  const program = new Command(basename(process.argv[1] ?? "") === "kubectl-remuda" ? "kubectl remuda" : "remuda")
    .description("One control plane for machine-learning work on Kubernetes.")
    .version(manifest.version)
    .option("--kubeconfig <file>", "the kubeconfig, instead of $KUBECONFIG or ~/.kube/config")
    .option("--context <name>", "the kubeconfig's context to use")
    .option("-n, --namespace <name>", "the namespace, instead of the context's")
    .option("-A, --all-namespaces", "every namespace")
    .option("--nats-url <url>", "the NATS servers, instead of $NATS_URL")
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: (text, write) => write(`${text.trim().replaceAll("\n", " ")}\n`) })
    .addHelpText("after", ENVIRONMENT);
  const session = (): Session => new Session(program.opts());

  program
    .command("up")
    .summary("run a local cluster with Remuda and the examples")
    .description(
      "Runs a local cluster with Remuda, and submits the examples. With --kubeconfig or --context it runs only NATS " +
        "and the services, against that cluster, and submits nothing.",
    )
    .option("--once", "stop when the examples have ended, and fail unless all succeeded")
    .option("--simulated", "use simulated nodes, on which no workload code runs")
    .action((options) => up(session(), options));

  program
    .command("ls")
    .alias("list")
    .description("list the workloads of every kind")
    .argument("[kind]", "only this kind, such as rayjob or aitj")
    .addOption(output("wide"))
    .action((kind, options) => ls(session(), kind, options));

  program
    .command("why")
    .description("say why a workload is not running, or why it failed")
    .argument("<kind/name>", "the workload, such as trainjob/llama")
    .argument("[name]", "its name, if the first argument is only a kind")
    .addOption(output("wide"))
    .action((target, name, options) => why(session(), name ? `${target}/${name}` : target, options));

  program
    .command("gpus")
    .description("map the nodes, cards and queues")
    .addOption(output("wide"))
    .action((options) => gpus(session(), options));

  program
    .command("events")
    .description("print the history of lifecycle events")
    .argument("[kind[/name]]", "only this kind or object")
    .option("-f, --follow", "keep printing events as they happen")
    .addOption(since())
    .option("--kind <kind>", "only this kind")
    .option("--name <name>", "only objects of this name")
    .option("--type <type>", "only this type, such as failed")
    .addOption(output("wide"))
    .action((target, options) => events(session(), target, options));

  program
    .command("usage")
    .description("add up GPU hours from the history, over every namespace unless -n is given")
    .addOption(since().default(7 * 86_400, "7d"))
    .addOption(
      new Option("--by <what>", "what to add up by").choices(["namespace", "queue", "workload"]).default("namespace"),
    )
    .addOption(output("wide", "csv"))
    .action((options) => usage(session(), options));

  program
    .command("doctor")
    .description("check the API server, the CRDs, NATS, the services and what is left of other operators")
    .addOption(output("wide"))
    .action((options) => doctor(session(), options));

  return program;
}

function output(...others: string[]): Option {
  return new Option("-o, --output <format>", "how to print").choices(["table", "json", "yaml", ...others]);
}

function since(): Option {
  return new Option("--since <duration>", "only this far back, such as 90s, 12h or 7d").argParser((text) => {
    const seconds = parseDuration(text);
    if (seconds === undefined) throw new InvalidArgumentError("Write a duration such as 90s, 12h or 7d.");
    return seconds;
  });
}
