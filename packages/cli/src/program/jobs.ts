import { STATES } from "@remuda/client";
import { type Command, Option } from "commander";
import { changeEach, rerun } from "../commands/change.ts";
import { exec } from "../commands/exec.ts";
import { logs } from "../commands/logs.ts";
import { ls } from "../commands/ls.ts";
import { wait } from "../commands/wait.ts";
import { why } from "../commands/why.ts";
import { type Connect, duration, examples, output, WORKLOAD, wholeFrom } from "./options.ts";
import { afterDashes } from "./run.ts";

const RANK = "a rank, or a replica's name such as launcher-0 or head";

/** The commands that look at jobs or act on them. */
export function addJobCommands(program: Command, connect: Connect): void {
  program
    .command("ls")
    .alias("list")
    .description("list the workloads of every kind")
    .argument("[kind]", "only this kind, such as rayjob or aitj, or one workload, or the jobs of a sweep")
    .option("-l, --selector <labels>", "only those with these labels, such as team=vision")
    .option("--state <states>", `only those in one of these states, comma-separated: ${STATES.join(", ")}`)
    .option("--queue <name>", "only those in this GpuQueue")
    .option("--mine", "only those that you submitted")
    .option("-w, --watch", "then print each one again as it changes")
    .addOption(output("wide"))
    .addHelpText(
      "after",
      examples(
        ["remuda ls --mine --state queued,running", "List your jobs that wait or run"],
        ["remuda ls sweep/rates", "List a sweep's jobs with their values"],
        ["remuda ls -A -l project=llama -w", "Watch one project's jobs in every namespace"],
      ),
    )
    .action((kind, options) => ls(connect(), kind, options));

  program
    .command("why")
    .description("say why a workload is not running, or why it failed, and what to do next")
    .argument("<workload>", WORKLOAD)
    .argument("[name]", "its name, if the first argument is only a kind")
    .addOption(output("wide"))
    .addHelpText(
      "after",
      examples(
        ["remuda why llama", "Explain a job"],
        ["remuda why raycluster/llama -o wide", "Show every troubled pod and warning"],
      ),
    )
    .action((target, name, options) => why(connect(), name ? `${target}/${name}` : target, options));

  program
    .command("logs")
    .description("print the output of every rank, merged by time")
    .argument("<workload>", WORKLOAD)
    .option("-f, --follow", "keep printing, through restarts, until it ends")
    .option("--rank <rank>", `only this one: ${RANK}`)
    .option(
      "--attempt <number>",
      "only this attempt, from 1; once its pods are gone, the lines that were kept",
      wholeFrom(1),
    )
    .option("--tail <lines>", "only each rank's last lines", wholeFrom(0))
    .option("--timestamps", "begin each line with its time")
    .addHelpText(
      "after",
      examples(
        ["remuda logs llama -f", "Follow a job"],
        ["remuda logs llama --rank 2 --tail 50", "Print the end of one rank's output"],
      ),
    )
    .action((target, options) => logs(connect(), target, options));

  program
    .command("exec")
    .description("run a command in a running job, with a terminal if this is one")
    .usage("[options] <workload> -- COMMAND [ARGUMENT...]")
    .argument("<workload>", "the workload, as NAME or KIND/NAME")
    .argument("<command...>", "the program and its arguments, after --")
    .option("--rank <rank>", `instead of the first: ${RANK}`)
    .addHelpText(
      "after",
      examples(
        ["remuda exec llama -- bash", "Open a shell"],
        ["remuda exec llama --rank 1 -- nvidia-smi", "Look at the second node's GPUs"],
      ),
    )
    .action((target, command, options) => exec(connect(), target, afterDashes(command), options));

  program
    .command("wait")
    .description("wait until a workload ends, and exit as it did")
    .argument("<workload>", WORKLOAD)
    .addOption(new Option("--for <state>", "return as soon as it is in this state").choices(["running", "suspended"]))
    .option("--timeout <duration>", "give up after this long, with exit code 124", duration)
    .addHelpText(
      "after",
      examples(
        ["remuda wait prepare && remuda run -- python train.py", "Start one job when another has succeeded"],
        ["remuda wait llama --for running --timeout 10m", "Wait for it to start"],
      ),
    )
    .action((target, options) => wait(connect(), target, options));

  const changes = [
    ["suspend", "stop a workload's pods and free its GPUs, until it is resumed", "Stop a job for now"],
    ["resume", "start a suspended workload again", "Put a job back in the queue"],
    ["cancel", "stop a workload and delete it, with its logs and the code that was sent", "Delete a job"],
  ] as const;
  for (const [verb, description, does] of changes) {
    program
      .command(verb)
      .description(description)
      .argument("<workload...>", WORKLOAD)
      .addHelpText(
        "after",
        examples([`remuda ${verb} llama`, does], [`remuda ${verb} sweep/rates`, "The same for every job of a sweep"]),
      )
      .action((targets) => changeEach(connect(), verb, targets));
  }

  program
    .command("rerun")
    .description("submit a copy of a workload, with the same code and settings")
    .argument("<workload>", WORKLOAD)
    .option("--name <name>", "the copy's name")
    .option("--failed", "only the jobs that failed")
    .option("-f, --follow", "follow its output, and exit as it does")
    .addHelpText(
      "after",
      examples(
        ["remuda rerun llama -f", "Run a job again and follow it"],
        ["remuda rerun sweep/rates --failed", "Make a new sweep of the jobs that failed"],
      ),
    )
    .action((target, options) => rerun(connect(), target, options));
}
