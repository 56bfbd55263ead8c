import { USAGE_KEYS } from "@remuda/client";
import { type Command, Option } from "commander";
import { events } from "../commands/events.ts";
import { gpus } from "../commands/gpus.ts";
import { queues } from "../commands/queues.ts";
import { usage } from "../commands/usage.ts";
import { type Connect, examples, output, repeated, since } from "./options.ts";

const KEYS = [...USAGE_KEYS, "label:KEY"].map((key) => `"${key}"`).join(", ");

/** The commands that report on queues, cards and the past. */
export function addReportCommands(program: Command, connect: Connect): void {
  program
    .command("queues")
    .description("show each queue's quota and use, and who waits in it")
    .addOption(output("wide"))
    .addHelpText("after", examples(["remuda queues", "See how much of your queue is free, and who is ahead of you"]))
    .action((options) => queues(connect(), options));

  program
    .command("gpus")
    .description("map the nodes, cards and queues")
    .addOption(output("wide"))
    .addHelpText("after", examples(["remuda gpus -o wide", "See who holds each card, as an administrator"]))
    .action((options) => gpus(connect(), options));

  program
    .command("events")
    .description("print the history of lifecycle events")
    .argument("[kind[/name]]", "only this kind, or the objects of this name")
    .option("-f, --follow", "keep printing events as they happen")
    .addOption(since())
    .option("--kind <kind>", "only this kind")
    .option("--name <name>", "only objects of this name")
    .option("--type <type>", "only this type, such as failed")
    .addOption(output("wide"))
    .addHelpText(
      "after",
      examples(
        ["remuda events llama", "Print one job's history"],
        ["remuda events --type failed --since 1d", "Print the last day's failures"],
      ),
    )
    .action((target, options) => events(connect(), target, options));

  program
    .command("usage")
    .description("add up GPU hours, over every namespace that you may read unless -n is given")
    .addOption(since().default(7 * 86_400, "7d"))
    .addOption(new Option("--from <date>", "from this date or time, such as 2026-11-01").conflicts("since"))
    .option("--until <date>", "up to this date or time, which does not count itself")
    .option("--time-zone <zone>", "the zone of dates and days, such as Europe/Paris or local", "UTC")
    .option("--by <what>", `what to add up by, as a list (choices: ${KEYS}, default: "namespace")`, repeated)
    .option(
      "--price <model=price>",
      "the price of one GPU hour; the model `default` is all others (repeatable)",
      repeated,
    )
    .option("--prices <file>", "a YAML map of the same")
    .addOption(output("wide", "csv", "trace"))
    .addHelpText(
      "after",
      examples(
        ["remuda usage --since 30d --by user", "See who used how much"],
        [
          "remuda usage --from 2026-11-01 --until 2026-12-01 --by queue,user,label:cost-centre,model --price H100=4.20 -o csv",
          "Price November for a spreadsheet",
        ],
      ),
    )
    .action((options) => usage(connect(), options));
}
