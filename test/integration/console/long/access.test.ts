import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type OutgoingHttpHeaders, request } from "node:http";
import { readAll } from "@remuda/core/kube";
import { TrainJob } from "@remuda/core/resources";
import { freePort } from "@remuda/sandbox";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { expectText, seriousAxeFindings, serveConsole, useBrowser } from "../../../support/browser.ts";
import { whyNoChromium } from "../../../support/chromium.ts";
import { useCluster } from "../../../support/cluster.ts";
import { launch } from "../../../support/command.ts";
import { CHART, helm } from "../../../support/helm.ts";
import { installUserRoles, Member, REMUDA } from "../../../support/member.ts";
import { describeUnless } from "../../../support/prerequisites.ts";

const cluster = useCluster({ scheduler: false });
beforeAll(() => installUserRoles(cluster.sandbox));

const SECRET = "what-the-proxy-and-the-console-share";
const tokenOf = ({ kubeconfig }: Member): string => JSON.parse(readFileSync(kubeconfig, "utf8")).users[0].user.token;

/** Asks the console to submit a job, and gives the status and the text of its answer. */
async function submit(link: URL, namespace: string, headers: OutgoingHttpHeaders) {
  const options = { method: "POST", headers: { "content-type": "application/json", ...headers } };
  const sent = request(new URL("/api/submit", link), options).end(
    JSON.stringify({ namespace, form: { command: "true" } }),
  );
  const [response] = await once(sent, "response");
  return `${response.statusCode} ${await readAll(response)}`;
}

/** The first answer on the console's WebSocket to this message. */
async function firstAnswer(link: URL, message: object, headers: OutgoingHttpHeaders = {}) {
  const socket = new WebSocket(`ws://${link.host}/api/live`, { headers });
  const answer = await new Promise((resolve) => {
    socket.on("open", () => socket.send(JSON.stringify(message)));
    socket.on(
      "message",
      (data: Buffer) => JSON.parse(String(data)).type === "heartbeat" || resolve(JSON.parse(String(data)).type),
    );
    socket.on("error", (error) => resolve(error.message)).on("close", () => resolve("closed"));
  });
  socket.terminate();
  return answer;
}

/** Installs the chart's account for the console, and gives its kubeconfig and the flags of its Deployment but the port's. */
async function installConsole(values: object) {
  const namespace = await cluster.namespace("system");
  const template = [
    "template",
    namespace,
    CHART,
    `--namespace=${namespace}`,
    "--kube-version=1.30.0",
    "--show-only=templates/console.yaml",
  ];
  await cluster.sandbox.apply(
    await helm(template, { console: { enabled: true, url: "https://remuda.example.com", ...values } }),
    namespace,
  );
  const name = `${namespace}-remuda-console`;
  const args: string[] = JSON.parse(
    await cluster.sandbox.kubectl([
      "get",
      "deployment",
      name,
      "-n",
      namespace,
      "-o=jsonpath={.spec.template.spec.containers[0].args}",
    ]),
  );
  const config = JSON.parse(readFileSync(cluster.sandbox.plane.kubeconfig, "utf8"));
  config.users[0].user.token = (await cluster.sandbox.kubectl(["create", "token", name, "-n", namespace])).trim();
  const port = await freePort();
  const flags = [...args.slice(1).filter((arg) => !/^--(port|address)=/.test(arg)), `--port=${port}`];
  await serveConsole(cluster.sandbox.workspace.write(`kubeconfigs/${name}`, config), flags, {
    REMUDA_PROXY_SECRET: SECRET,
  });
  return new URL(`http://127.0.0.1:${port}`);
}

test("the local console needs its token, and refuses another Host or Origin", async () => {
  const namespace = await cluster.namespace();
  const link = await serveConsole(cluster.sandbox.plane.kubeconfig);
  const token = link.hash.replace("#token=", "");
  const authorization = `Bearer ${token}`;
  expect(await submit(link, namespace, {})).toMatch(/^401 /);
  expect(await submit(link, namespace, { authorization: `Bearer ${"0".repeat(32)}` })).toMatch(/^401 /);
  expect(await submit(link, namespace, { authorization, host: `other.example:${link.port}` })).toMatch(/^403 Host/);
  expect(await submit(link, namespace, { authorization, origin: "http://127.0.0.1:1" })).toMatch(/^403 Origin/);
  expect(await submit(link, namespace, { authorization, "content-type": "text/plain" })).toMatch(/^422 .*Content-Type/);
  expect(await cluster.list(TrainJob, namespace)).toEqual([]);
  expect(await submit(link, namespace, { authorization, origin: link.origin })).toMatch(/^200 /);

  expect(await firstAnswer(link, { type: "hello" })).toBe("refused");
  expect(await firstAnswer(link, { type: "open", id: 1, view: "gpus", params: {} })).toBe("closed");
  expect(await firstAnswer(link, { type: "hello", token }, { origin: "https://other.example" })).toMatch(/403/);
  expect(await firstAnswer(link, { type: "hello", token }, { origin: link.origin })).toBe("welcome");
  expect((await fetch(link)).headers.get("content-security-policy")).toMatch(
    /default-src 'self'.*frame-ancestors 'none'/,
  );
});

test.for([
  ["console --address 0.0.0.0", "--address needs --sign-in token or proxy"],
  ["console --port 70000", "--port: 70000 must be at most 65535"],
  ["console --sign-in proxy", "REMUDA_PROXY_SECRET: must hold at least 16 characters"],
  ["console --sign-in token --url example.com/path", '--url: "example.com/path" must be an origin'],
  ["up --demo", "--demo needs --simulated"],
])("remuda %s is refused", async ([words, message]) => {
  const { code, stderr } = await launch([...REMUDA, ...words!.split(" ")], {
    KUBECONFIG: cluster.sandbox.plane.kubeconfig,
  }).ended;
  expect([code, stderr]).toEqual([1, expect.stringContaining(message!)]);
});

test("behind a proxy, the chart's console acts as the user and groups that the proxy names, and for nobody else", async () => {
  const [own, other] = [await cluster.namespace(), await cluster.namespace()];
  await Member.join(cluster.sandbox, own, "for-the-aggregation");
  await cluster.sandbox.kubectl(["create", "rolebinding", "team", "--clusterrole=edit", "--group=vision", "-n", own]);
  const link = await installConsole({ signIn: "proxy", proxy: { existingSecret: "shared" } });
  const named = {
    host: "remuda.example.com",
    "x-forwarded-user": "ada",
    "x-forwarded-groups": "staff, vision, system:masters",
  };
  const proxied = { ...named, "x-remuda-proxy-secret": SECRET };

  expect(await submit(link, own, named)).toMatch(/^401 .*did not come through/);
  expect(await submit(link, own, { ...proxied, "x-forwarded-user": "system:admin" })).toMatch(/^401 /);
  expect(await submit(link, other, proxied)).toMatch(/^403 .*User \\"ada\\" cannot/);
  expect(await submit(link, own, { ...proxied, "x-forwarded-groups": "" })).toMatch(/^403 /);
  expect(await submit(link, own, { ...proxied, origin: "https://remuda.example.com" })).toMatch(/^200 /);
  expect(
    (await cluster.list(TrainJob, own)).map(({ metadata }) => metadata.annotations?.["remuda.dev/submitted-by"]),
  ).toEqual(["ada"]);
  expect([
    await firstAnswer(link, { type: "hello" }, named),
    await firstAnswer(link, { type: "hello" }, proxied),
  ]).toEqual(["refused", "welcome"]);
});

test("with tokens, it serves nobody if its own way to the API server would outrank them", async () => {
  // A stand-in for a client certificate: whatever token comes, the request goes on as the administrator's.
  const signer = createServer((asked, answer) => {
    void readAll(asked)
      .then((body) => cluster.kube.transport.text({ method: "POST", path: asked.url!, body: JSON.parse(body) }))
      .then((text) => answer.end(text));
  });
  onTestFinished(() => signer.close().closeAllConnections());
  const port = await freePort();
  await once(signer.listen(port, "127.0.0.1"), "listening");
  const link = await serveConsole(cluster.sandbox.plane.kubeconfigFor("admin", `http://127.0.0.1:${port}`), [
    "--sign-in=token",
  ]);
  expect(await submit(link, "default", { authorization: "Bearer anything" })).toMatch(
    /^401 .*makes every visitor admin/,
  );
});

describeUnless(await whyNoChromium(), "signing in", () => {
  const open = useBrowser();

  test("a page without the local token says where to find it, and the token leaves the address", async () => {
    const link = await serveConsole(cluster.sandbox.plane.kubeconfig);
    const page = await open(link.origin);
    await expectText(page.getByRole("main")).toContain(
      "Open the whole address that remuda console or remuda up printed",
    );
    await page.goto(link.href);
    await expectText(page.getByRole("navigation")).toContain("Signed in as admin");
    expect(page.url()).toBe(`${link.origin}/`);
  });

  test("the chart's console has each token's own rights, and shows nothing of the last person's", async () => {
    const link = await installConsole({});
    const [ada, bob] = [
      await Member.join(cluster.sandbox, await cluster.namespace(), "ada"),
      await Member.join(cluster.sandbox, await cluster.namespace(), "bob"),
    ];
    await ada.remuda("run --no-folder --detach --name adas-job -- true");
    expect(await submit(link, ada.namespace, { authorization: `Bearer ${tokenOf(bob)}` })).toMatch(/^403 /);
    expect(await firstAnswer(link, { type: "hello" }, { authorization: `Bearer ${tokenOf(bob)}` })).toBe("welcome");

    const page = await open(`${link.origin}/workloads?ns=${ada.namespace}`);
    async function signIn(token: string) {
      await page.getByLabel("Token", { exact: true }).fill(token);
      await page.getByRole("button", { name: "Sign in" }).click();
    }
    await signIn("not-a-token");
    await expectText(page.getByRole("main")).toContain("does not accept this token");
    expect(await seriousAxeFindings(page)).toEqual([]);
    await signIn(tokenOf(ada));
    await expectText(page.getByRole("table")).toContain("adas-job");
    await expectText(page.getByRole("alert")).toContain("The watcher service is down");
    await page.getByRole("button", { name: "Sign out" }).click();
    await signIn(tokenOf(bob));
    await expectText(page.getByRole("alert")).toContain(`User "${bob.user}" cannot list`);
    expect(await page.content()).not.toContain("adas-job");

    await cluster.sandbox.kubectl(["delete", "serviceaccount", "bob", "-n", bob.namespace]);
    await expectText(page.getByRole("main")).toContain("It may have expired");
  });
});

test("a page that says hello twice is closed", async () => {
  const link = await serveConsole(cluster.sandbox.plane.kubeconfig);
  const socket = new WebSocket(`ws://${link.host}/api/live`);
  const hello = JSON.stringify({ type: "hello", token: link.hash.replace("#token=", "") });
  await once(socket, "open");
  for (const _ of ["first", "second"]) socket.send(hello);
  expect((await once(socket, "close"))[0]).toBe(1008);
});
