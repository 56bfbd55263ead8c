// `npm run bench:console -- [--nodes N] [--workloads N] [--screenshots FOLDER]`. docs/console.md has the current figures.
import { readFileSync } from "node:fs";
import { loadavg } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { pause } from "@remuda/core/kube";
import { TrainJob } from "@remuda/core/resources";
import { projectFile, Sandbox, waitFor } from "@remuda/sandbox";
import { launchChromium, whyNoChromium } from "../../support/chromium.ts";
import { percentile } from "../measure.ts";
import { crdsWithOpenStatus, fill } from "./fill.ts";
import { scrollFrames, watchLoad, whenShown } from "./probes.ts";

const { values } = parseArgs({
  options: {
    nodes: { type: "string", default: "1000" },
    workloads: { type: "string", default: "5000" },
    screenshots: { type: "string" },
  },
});
const ROW = "tbody tr[aria-rowindex]";
/** Each screen, and what is there only once it has its data. */
const SCREENS = {
  overview: ["/", '[aria-label="Working"]'],
  gpus: ["/gpus", '[aria-label="node-0"]'],
  queues: ["/queues", ROW],
  workloads: ["/workloads", ROW],
  workload: ["/workloads/language/trainjob/job-0", ROW],
  submit: ["/submit", "main form"],
  usage: ["/usage?by=workload&prices=default%3D2", ROW],
} as const;
const LOG_LINES = 1_000_000;
const RUNS = 3;

const missing = await whyNoChromium();
if (missing) throw new Error(missing);
const ms = (time: number) => `${Math.round(time)} ms`;
const frames = (times: number[]) => `frames: median ${ms(percentile(times, 0.5))}, 95% ${ms(percentile(times, 0.95))}`;

const sandbox = await Sandbox.start({
  nodes: [],
  crds: crdsWithOpenStatus(),
  scheduler: false,
  controllerManager: false,
});
const browser = await launchChromium();
try {
  const began = Date.now() - LOG_LINES;
  const line = (i: number) => ({
    time: began + i,
    text: `step ${i}  loss 2.3026  lr 3.0e-04  tokens/s 412305  grad norm 0.98`,
  });
  await sandbox.simulated.serveLogs(() => ({ length: LOG_LINES, at: line }));
  await fill(sandbox, Number(values.nodes), Number(values.workloads));
  console.log(
    `${values.nodes} nodes of 8 cards, ${values.workloads} workloads; load average ${loadavg()[0]?.toFixed(1)}`,
  );

  const started = performance.now();
  const server = sandbox.workspace.spawn("console", {
    command: [process.execPath, projectFile("packages/cli/dist/main.js"), "console"],
    env: { KUBECONFIG: sandbox.plane.kubeconfig },
  });
  const link = new URL(await waitFor("its link", () => /http:\S+(?=\n)/.exec(server.log())?.[0]));

  /** In a new profile, with nothing cached. */
  async function open(path: string, selector: string) {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    await watchLoad(page, selector);
    await page.goto(link.origin + path + link.hash);
    return { page, usable: await page.evaluate<number>("usable") };
  }

  await (await open(...SCREENS.overview)).page.close();
  console.log(`from the start of the command to the first screen: ${ms(performance.now() - started)}`);

  for (const [name, [path, selector]] of Object.entries(SCREENS)) {
    const times: string[] = [];
    for (let run = 1; run <= RUNS; run++) {
      const { page, usable } = await open(path, selector);
      times.push(ms(usable));
      if (run === RUNS) {
        await pause(1000);
        if (values.screenshots) await page.screenshot({ path: join(values.screenshots, `${name}-large.png`) });
        if (await page.evaluate("document.scrollingElement.scrollHeight > 5000"))
          times.push(frames(await scrollFrames(page)));
      }
      await page.close();
    }
    console.log(`${name}: usable in ${times.join(", ")}`);
  }

  const { page: list } = await open("/workloads?ns=*&sort=name", ROW);
  const delays: number[] = [];
  for (let i = 0; i < 20; i++) {
    const message = `change ${i}.`;
    const shown = whenShown(list, message);
    await pause(37 * (i % 7) + 50);
    const sent = Date.now();
    await sandbox.kube
      .client(TrainJob)
      .patch({ namespace: "language", name: "job-0" }, { status: { lifecycle: { message } } });
    delays.push((await shown) - sent);
  }
  console.log(`from a write to the table: median ${ms(percentile(delays, 0.5))}, longest ${ms(Math.max(...delays))}`);
  await list.close();

  const { page: log, usable } = await open("/workloads/language/trainjob/job-0?tab=logs&whole=yes", '[role="log"]');
  await log.evaluate("longestTask = 0");
  await whenShown(log, "1,000,000 lines");
  const [whole, longest] = await log.evaluate<number[]>("[performance.now(), longestTask]");
  const scrolling = frames(await scrollFrames(log, `document.querySelector('[role="log"]')`, -40));
  console.log(
    `a million lines: first in ${ms(usable)}, all in ${ms(whole!)}, longest task ${ms(longest!)}, ${scrolling}`,
  );
  if (values.screenshots) await log.screenshot({ path: join(values.screenshots, "log-large.png") });
  const peak = /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`, "utf8"))?.[1];
  console.log(
    `the server's peak memory: ${Math.round(Number(peak) / 1024)} MB; load average ${loadavg()[0]?.toFixed(1)}`,
  );
} finally {
  await browser.close();
  await sandbox.stop();
}
