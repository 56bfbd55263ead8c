import { readFileSync } from "node:fs";
import { Node, RayCluster, TrainJob } from "@remuda/core/resources";
import { parse } from "csv-parse/sync";
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { expectText, go, seriousAxeFindings, serveConsole, useBrowser } from "../../../support/browser.ts";
import { whyNoChromium } from "../../../support/chromium.ts";
import { useTeams, written } from "../../../support/console.ts";
import { Member } from "../../../support/member.ts";
import { describeUnless } from "../../../support/prerequisites.ts";
import { wireTo } from "../../../support/wire.ts";

const MARKUP = `<img src=x onerror="document.title='ran'"><b>bold</b>`;

const region = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
const row = (page: Page, text: string) => page.getByRole("row").filter({ hasText: text });
const press = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).click();
const follow = (page: Page, name: string) => page.getByRole("link", { name, exact: true }).first().click();

describeUnless(await whyNoChromium(), "the console in a browser", () => {
  const { cluster, addTeam } = useTeams({ GPU_BACKFILL_SECONDS: "1ms" });
  const open = useBrowser();
  const asAdministrator = async () => open(await serveConsole(cluster.sandbox.plane.kubeconfig));

  async function asMember(namespace: string, role = "edit") {
    const member = await Member.join(cluster.sandbox, namespace, role, role);
    return { member, page: await open(await serveConsole(member.kubeconfig)) };
  }

  test("an administrator sees the cards fill, who waits and for which node, and a card leads to its user", async () => {
    const page = await asAdministrator();
    await expectText(region(page, "Who has the cards")).toContain("No queue");
    const team = await addTeam("vision", { guaranteed: 2, limit: 8 });
    await team.train("first", "Running", { gpus: 3 });
    await team.train("second", "Queued", { gpus: 4 });
    await expectText(region(page, "Cards now")).toMatch(/Working 3 .*Idle 0 .*Free 1 .*Out of service 0 /);
    await expectText(region(page, "Waiting")).toMatch(/1 for 4 GPUs second/);

    await follow(page, "Queues");
    await expectText(region(page, "Quotas, in GPUs").getByRole("row").last()).toBe(`${team.name} 3 2 1 4 8 1 (4 GPUs)`);
    await expectText(row(page, "second")).toMatch(/ 1 second .* 4 .*NoRoom no node has 4 free vision-/);

    await follow(page, "GPUs");
    await expectText(page.getByRole("heading", { level: 2 })).toContain(`zone-${team.name} 1 node, 1 free card`);
    await expectText(page.getByRole("group", { name: team.node })).toContain("Held");
    await page
      .getByRole("button", { name: /^Card \d: .*first/ })
      .first()
      .click();
    await page.reload();
    await page.getByRole("dialog").getByRole("link", { name: "first" }).first().click();
    await expectText(region(page, "Ranks")).toContain(`0 node-0 ${team.node} Running`);

    await follow(page, "Overview");
    await cluster.kube.client(Node).patch({ name: team.node }, { spec: { unschedulable: true } });
    await expectText(region(page, "Cards now")).toMatch(/Working 3 .*Free 0 .*Out of service 1 /);
    await expectText(region(page, "Needs attention")).toContain(`${team.node} is cordoned`);
  });

  test("a member sees only their namespace, and submits, suspends, resumes, reruns and cancels", async () => {
    const [team, other] = [await addTeam("speech"), await addTeam("other")];
    await other.train("their-secret", "Running");
    const { member, page } = await asMember(team.name);
    await expectText(page.getByRole("main")).toContain(`The work of namespace ${team.name}`);
    await follow(page, "GPUs");
    await expectText(page.getByRole("alert")).toMatch(/do not have the rights.*for administrators/);
    for (const path of [
      `/workloads?ns=${other.name}`,
      `/workloads/${other.name}/trainjob/their-secret`,
      "/workloads?ns=*",
    ]) {
      await go(page, path);
      await expectText(page.getByRole("main")).toMatch(/is forbidden|You may see only some namespaces/);
    }
    await go(page, "/workloads");
    await expectText(page.getByRole("main")).toContain("No workloads yet");

    await follow(page, "Submit");
    const field = (name: string) => page.getByRole("textbox", { name, exact: true });
    for (const [name, text] of Object.entries({ Name: "Bad Name", "GPUs on each": "lots" }))
      await field(name).fill(text);
    await press(page, "Check");
    await expectText(page.getByRole("tabpanel")).toMatch(
      /is missing.*"Bad Name" must start with a letter.*"lots" must be a whole number/,
    );
    expect(await page.locator('input[aria-invalid="true"]').count()).toBe(3);
    expect(await seriousAxeFindings(page)).toEqual([]);
    for (const [name, text] of Object.entries({ Command: "python -m fit 'a b'", Name: "fit", "GPUs on each": "8" }))
      await field(name).fill(text);
    await press(page, "Check");
    await expectText(region(page, "Dry run")).toContain(
      `never start: it needs 8 GPUs, and queue ${team.name} has a limit of 4`,
    );
    await field("GPUs on each").fill("2");
    expect(await page.getByRole("button", { name: "Submit" }).isDisabled()).toBe(true);
    await press(page, "Check");
    await expectText(region(page, "Dry run")).toContain("would start now");
    expect(await cluster.list(TrainJob, team.name)).toEqual([]);
    await press(page, "Submit");
    await expectText(region(page, "Why")).toMatch(/^Running/);
    expect(await member.json("ls")).toMatchObject([{ name: "fit", user: member.user, gpus: 2 }]);

    for (const [verb, state] of [
      ["Suspend", /^Suspended/],
      ["Resume", /^Running/],
    ] as const) {
      await press(page, verb);
      await press(page, `${verb} the workload`);
      await expectText(region(page, "Why")).toMatch(state);
    }
    await expectText(region(page, "Timeline").getByRole("listitem")).toMatch(
      /Created.*Admitted.*Running.*Suspended.*Resumed.*Running/,
    );
    await press(page, "Rerun");
    await press(page, "Rerun the workload");
    await expectText(page.getByRole("heading", { level: 1 })).toMatch(/^fit-\w{5}$/);
    await press(page, "Cancel");
    expect(await seriousAxeFindings(page)).toEqual([]);
    await press(page, "Go back");
    expect(await cluster.list(TrainJob, team.name)).toHaveLength(2);
    await press(page, "Cancel");
    await press(page, "Cancel the workload");
    await expectText(page.getByRole("status")).toBe("1 row, of 1 workload in all");
    await page.getByLabel("Deleted too").click();
    await expectText(row(page, "deleted")).toMatch(/fit-\w{5} .*Cancelled/);
  });

  test("pasted YAML is refused at its line, and one who may only view cannot act", async () => {
    const team = await addTeam("yaml");
    const { page } = await asMember(team.name);
    const yaml =
      "apiVersion: trainer.kubeflow.org/v1alpha1\nkind: TrainJob\nmetadata: {name: pasted}\nspec:\n  runtimeRef: {name: torch-distributed}\n";
    async function check(on: Page, text: string) {
      await go(on, "/submit?as=yaml");
      await on.getByLabel("Manifests").fill(text);
      await press(on, "Check");
    }
    await check(page, `${yaml}  trainer: [`);
    await expectText(page.getByRole("tabpanel")).toContain("YAML:6: ");
    await check(page, `${yaml}#${"x".repeat(2 ** 17)}`);
    await expectText(page.getByRole("tabpanel")).toContain("may be at most 128 KiB");
    await check(page, `${yaml}  trainer: {numNode: 2}`);
    await expectText(page.getByRole("tabpanel")).toContain('unknown field "spec.trainer.numNode"');
    await check(page, yaml);
    await press(page, "Submit");
    await page.getByRole("tab", { name: "Manifest" }).click();
    await expectText(page.getByRole("tabpanel")).toMatch(/kind: TrainJob .*name: pasted/);

    const { page: viewer } = await asMember(team.name, "view");
    await follow(viewer, "Workloads");
    await follow(viewer, "pasted");
    await expect.poll(() => viewer.getByRole("button", { name: "Cancel" }).isDisabled()).toBe(true);
    await check(viewer, yaml.replace("pasted", "another"));
    await expectText(viewer.getByRole("tabpanel")).toContain("is forbidden");
  });

  test("logs come live by rank and stay text, and a failure is told as the command tells it", async () => {
    const team = await addTeam("logs");
    const [zero, one] = [written("\u001b[31mred\u001b[0m of rank 0"), written(MARKUP)];
    team.setLog("fragile", 0, zero);
    team.setLog("fragile", 1, one);
    await team.train("fragile", "Running", { nodes: 2 });
    const { member, page } = await asMember(team.name);
    await go(page, `/workloads/${team.name}/trainjob/fragile?tab=logs`);
    const log = page.getByRole("log");
    await expectText(log).toContain("node-0red of rank 0");
    await page.getByLabel("Rank").selectOption("node-1");
    await expectText(log).toMatch(/^[\d:]+node-1<img[^\n]*<\/b>$/);
    one.push(...written("Traceback (most recent call last):", '  File "train.py", line 3', `ValueError: ${MARKUP}`));
    await expectText(log).toContain("ValueError");

    await cluster.sandbox.simulated.exit((await team.podOf("fragile", 1)).metadata, 1);
    await team.until("fragile", "Failed");
    await follow(page, "Overview");
    await region(page, "Just failed").getByRole("link", { name: "fragile" }).click();
    await expectText(region(page, "Why")).toContain(`First failure, in attempt 1: Program of rank 1 on ${team.node}`);
    const why = await member.json("why fragile");
    expect(why.firstFailure.traceback).toContain(MARKUP);
    expect(await page.getByRole("group", { name: "Traceback" }).textContent()).toBe(why.firstFailure.traceback);
    for (const text of [why.message, why.next.replaceAll("`", "")])
      await expectText(region(page, "Why")).toContain(text);
    expect(await page.locator("main img").count()).toBe(0);
    await follow(page, "Read its log");
    await expectText(log).toContain(`ValueError: ${MARKUP}`);

    await follow(page, "Usage");
    await page.getByLabel("Price of a GPU hour").fill("default");
    await expectText(page.getByRole("main")).toContain('"default" must be MODEL=PRICE');
    await page.getByLabel("Price of a GPU hour").fill("default=900");
    await page.getByLabel("By", { exact: true }).selectOption("workload");
    await expectText(page.getByRole("table")).toMatch(/Cost .*trainjob\/fragile/);
    // The two agree once the job's last period has been closed.
    const both = async () => {
      const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Export CSV")]);
      const texts = [
        readFileSync(await download.path(), "utf8"),
        await member.remuda("usage --by workload --price default=900 -o csv"),
      ];
      const [ours, theirs] = texts.map((text) => parse<Record<string, string>>(text, { columns: true })[0]!);
      return Number(ours!.lost) > 0 && Object.entries(theirs!).every(([key, value]) => ours![key] === value);
    };
    await expect.poll(both).toBe(true);
  });

  test("an open log ends when the right to read logs is taken away", async () => {
    const team = await addTeam("revoked");
    team.setLog("watched", 0, written("first line"));
    await team.train("watched", "Running");
    const readerOf = (resources: string[]) =>
      cluster.sandbox.apply({
        apiVersion: "rbac.authorization.k8s.io/v1",
        kind: "ClusterRole",
        metadata: { name: "reader" },
        rules: [
          { apiGroups: [""], resources, verbs: ["get", "list", "watch"] },
          { apiGroups: ["trainer.kubeflow.org", "remuda.dev"], resources: ["*"], verbs: ["get", "list", "watch"] },
        ],
      });
    await readerOf(["pods", "events", "pods/log"]);
    const { page } = await asMember(team.name, "reader");
    await go(page, `/workloads/${team.name}/trainjob/watched?tab=logs`);
    await expectText(page.getByRole("log")).toContain("first line");
    await readerOf(["pods", "events"]);
    await page.getByText("you may not read the logs of pods").waitFor({ timeout: 120_000 });
  });

  test("a log of a million lines arrives whole, with few of them drawn, and can be searched", {
    timeout: 600_000,
  }, async () => {
    const team = await addTeam("long");
    const began = Date.now() - 1_000_000;
    team.setLog("talkative", 0, { length: 1_000_000, at: (i) => ({ time: began + i, text: `line ${i}.` }) });
    await team.train("talkative", "Running");
    const page = await asAdministrator();
    await go(page, `/workloads/${team.name}/trainjob/talkative?tab=logs&whole=yes`);
    await page.getByText("1,000,000 lines").waitFor({ timeout: 200_000 });
    const log = page.getByRole("log");
    await expectText(log).toMatch(/line 999999\.$/);
    expect(await log.locator("div").count()).toBeLessThan(100);
    await log.press("Home");
    await expectText(log).toMatch(/^[\d:]+node-0line 0\./);
    await page.getByLabel("Only lines with").fill("LINE 654321.");
    await expectText(log).toMatch(/^[\d:]+node-0line 654321\.$/);
  });

  test("search, filters, order and sweeps are in the address, and work by keyboard", async () => {
    const team = await addTeam("list");
    const { member, page } = await asMember(team.name);
    await member.remuda("run --no-folder --detach --name rates --sweep lr=1,2,3 --max-running 1 -- echo {lr}");
    await team.train("small", "Running");
    await team.train("vast", "Queued", { gpus: 5 });
    await go(page, "/workloads");
    await expectText(row(page, "rates")).toMatch(/Sweep .*1 Running, 2 Queued/);
    const names = page.getByRole("table").getByRole("link");
    for (const _ of ["up", "down"]) await page.getByRole("button", { name: "GPUs" }).press("Enter");
    await expectText(names).toBe("vast small rates");
    await page.getByLabel("State").selectOption("Queued");
    await page.getByLabel("Search").pressSequentially("limit of 4");
    await expectText(names).toBe("vast");
    await page.reload();
    await expectText(names).toBe("vast");
    expect(new URL(page.url()).search).toBe("?sort=-gpus&state=Queued&search=limit+of+4");

    await go(page, "/workloads");
    await names.first().waitFor();
    for (const key of ["Tab", "Enter", "Tab"]) await page.keyboard.press(key);
    expect(await page.locator(":focus").innerText()).toBe("Submit a job");
    await names.first().press("Enter");
    await expectText(page.getByRole("table")).toMatch(/rates-0 lr=1 .*rates-1 lr=2 .*rates-2 lr=3/);
    await press(page, "Cancel");
    await press(page, "Cancel the whole sweep");
    await expectText(names).toBe("small vast");
  });

  test("Ray's dashboard opens on an origin of its own, which has no way into the console", async () => {
    const team = await addTeam("ray");
    const seen: string[] = [];
    cluster.sandbox.simulated.serve(8265, () => (request, response) => {
      seen.push(JSON.stringify(request.headers));
      response
        .writeHead(request.url === "/" ? 200 : 404, { "content-type": "text/html" })
        .end("<h1>A stand-in for Ray's dashboard</h1>");
    });
    const template = { spec: { containers: [{ name: "ray", image: "rayproject/ray:2.54.0" }] } };
    await cluster.kube
      .client(RayCluster)
      .create({ metadata: { namespace: team.name, name: "lab" }, spec: { headGroupSpec: { template } } });
    const member = await Member.join(cluster.sandbox, team.name, "member");
    const link = await serveConsole(member.kubeconfig);
    const page = await open(link);
    await go(page, `/workloads/${team.name}/raycluster/lab`);
    await press(page, "Ray dashboard");
    await expectText(page.getByRole("dialog")).toContain(`kubectl port-forward -n ${team.name} pod/lab-head`);
    const [dashboard] = await Promise.all([page.context().waitForEvent("page"), follow(page, "Open it for reading")]);
    await expectText(dashboard.getByRole("heading")).toBe("A stand-in for Ray's dashboard");

    expect(new URL(dashboard.url()).hostname).toMatch(/^[0-9a-f]{32}\.localhost$/);
    expect(await dashboard.evaluate("[localStorage.length, window.opener]")).toEqual([0, null]);
    const socket = `new Promise((done) => Object.assign(new WebSocket("ws://${link.host}/api/live"), { onopen: () => done("open"), onerror: () => done("refused") }))`;
    expect(await dashboard.evaluate(socket)).toBe("refused");
    const status = (path: string, method: string) =>
      dashboard.evaluate(`fetch("${path}", { method: "${method}" }).then(({ status }) => status)`);
    expect([await status("/..%2f..%2fsecrets", "GET"), await status("/api/jobs/", "POST")]).toEqual([400, 405]);
    expect(seen.join()).not.toMatch(/bearer/i);
  });

  test("it says when the connection, the API server or a service is down, and recovers without a reload", async () => {
    const team = await addTeam("outage");
    const toApi = await wireTo(cluster.sandbox.plane.port);
    const link = await serveConsole(cluster.sandbox.plane.kubeconfigFor("admin", `https://127.0.0.1:${toApi.port}`));
    const toConsole = await wireTo(Number(link.port));
    const page = await open(`http://127.0.0.1:${toConsole.port}/workloads?ns=${team.name}${link.hash}`);
    await expectText(page.getByRole("main")).toContain("No workloads yet");
    await page.evaluate("window.isFirstLoad = true");

    for (const [wire, job, says] of [
      [toConsole, "one", "The connection to the console is lost"],
      [toApi, "two", "The API server cannot be reached"],
    ] as const) {
      wire.cut();
      await expectText(page.getByRole("alert")).toContain(says);
      await team.train(job, "Running");
      expect(await row(page, job).count()).toBe(0);
      wire.mend();
      await expectText(row(page, job)).toContain("Running");
      await expectText(page.getByRole("alert")).toBe("");
    }
    await cluster.stop("gpu");
    await expectText(page.getByRole("alert")).toContain("The gpu service is down Nothing leaves a queue");
    await cluster.start("gpu");
    await expectText(page.getByRole("alert")).toBe("");
    expect(await page.evaluate("window.isFirstLoad")).toBe(true);
  });
});
