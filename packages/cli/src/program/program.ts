import { basename } from "node:path";
import { Command } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { plain } from "../output/text.ts";
import { Session } from "../session.ts";
import { addClusterCommands } from "./cluster.ts";
import { addCompletion } from "./completion.ts";
import { addConsole } from "./console.ts";
import { addJobCommands } from "./jobs.ts";
import { examples } from "./options.ts";
import { addReportCommands } from "./reports.ts";
import { addRun } from "./run.ts";

const ENVIRONMENT = `
Every command needs only a kubeconfig. Given NATS_URL, events, why and doctor also ask NATS, with NATS_USER and
NATS_PASSWORD or NATS_CREDS_FILE, and for TLS NATS_CA_FILE, NATS_CERT_FILE and NATS_KEY_FILE.`;

const EXAMPLES = examples(
  ["remuda run --gpus 1 -- python train.py", "Run this folder on one GPU, and follow its output"],
  ["remuda ls --mine", "List your jobs"],
  ["remuda why NAME", "Learn why one waits or has failed, and what to do"],
);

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
    .configureOutput({ outputError: (text, write) => write(`${plain(text)}\n`) })
    .addHelpText("after", `${EXAMPLES}\n${ENVIRONMENT}`);
  const connect = (): Session => new Session(program.opts());

  for (const add of [addRun, addJobCommands, addReportCommands, addConsole, addClusterCommands, addCompletion])
    add(program, connect);
  return program;
}
