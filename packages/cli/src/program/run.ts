import { DEFAULT_MAX_RUNNING, PROJECT_FILE } from "@remuda/client";
import { type Command, Option } from "commander";
import { run } from "../commands/run.ts";
import { type Connect, examples, repeated } from "./options.ts";

const EXAMPLES = examples(
  ["remuda run --gpus 4 --nodes 2 -- torchrun train.py --lr 3e-4", "Train on 8 GPUs, and follow the output"],
  ["remuda run --ray --gpus 8 -- python tune.py", "Run on a Ray cluster that goes when the job ends"],
  ["remuda run --sweep lr=1e-3,3e-4 --sweep seed=1..5 -- python train.py --lr {lr} --seed {seed}", "Run ten jobs"],
  ["remuda run -f job.yaml --dry-run", "Ask whether a manifest would fit and start"],
);

export function addRun(program: Command, connect: Connect): void {
  program
    .command("run")
    .summary("send this folder and run a command in it on the cluster")
    .description(
      "Sends this folder, less what .gitignore and .remudaignore name, and runs the command in it as a TrainJob or a " +
        `RayJob. It follows the output and exits as the job does. Ctrl-C leaves the job running. ${PROJECT_FILE} holds defaults.`,
    )
    .usage("[options] -- COMMAND [ARGUMENT...]")
    .argument("[command...]", "the program and its arguments, after --")
    .option("--name <name>", "the job's name, instead of one made from the script's")
    .option("--ray", "make a RayJob instead of a TrainJob")
    .option("--no-ray", `make a TrainJob, whatever ${PROJECT_FILE} says`)
    .option("--image <image>", "the image, instead of PyTorch's, Ray's or the runtime's")
    .option("--runtime <name>", "the TrainingRuntime or ClusterTrainingRuntime to start from")
    .option("--nodes <count>", "how many pods run it")
    .option("--gpus <count>", "GPUs for each node, or a share of one, such as 0.25")
    .option("--gpu-model <model>", "only GPUs with this in their name, such as H100")
    .option("--gpu-memory <amount>", "only this much of each GPU's memory, such as 16Gi")
    .option("--cpu <cores>", "CPU cores for each node")
    .option("--memory <amount>", "memory for each node, such as 32Gi")
    .option("-e, --env <name[=value]>", "a variable; without a value, this shell's (repeatable)", repeated)
    .option("--secret <name>", "a Secret's keys as variables, or one as VARIABLE=NAME/KEY (repeatable)", repeated)
    .option("--volume <claim:path[:ro]>", "mount a PersistentVolumeClaim (repeatable)", repeated)
    .option("-r, --requirements <file>", "a file in the folder for pip to install first")
    .option("--priority <class>", "its PriorityClass")
    .option("--time-limit <duration>", "fail it after this long, not counting its wait for GPUs in a queue")
    .option("--retries <count>", "how often to start it again after a failure")
    .option("-l, --label <key=value>", "a label (repeatable)", repeated)
    .option("--sweep <name=values>", "a job for each of A,B,C or 1..5, which replaces {name} (repeatable)", repeated)
    .option("--max-running <count>", `how many of a sweep's jobs run at once; ${DEFAULT_MAX_RUNNING} unless given`)
    .option("--no-folder", "send no files")
    .option("-f, --filename <file>", "submit the manifests in this file instead, or those on standard input for -")
    .option("-d, --detach", "print the job's name and return")
    .option("--dry-run", "submit nothing, and say whether it would start")
    .addOption(new Option("-o, --output <format>", "with --dry-run, print the objects").choices(["json", "yaml"]))
    .addHelpText("after", EXAMPLES)
    .action((command, options) => run(connect(), afterDashes(command), options));
}

/** Without `--`, a flag of the program's could be taken for one of ours. */
export function afterDashes(words: readonly string[]): readonly string[] {
  const at = process.argv.indexOf("--");
  const stray = words.length - (at < 0 ? 0 : process.argv.length - at - 1);
  if (stray > 0) throw new Error(`"${words[0]}" is not a flag; put the command after --, as in: -- python train.py`);
  return words;
}
