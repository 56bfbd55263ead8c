// Each kubeconfig goes to the real kubectl and to our client, and the API server says who it takes each for.
import { once } from "node:events";
import { chmodSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { delimiter, dirname, join, relative } from "node:path";
import { Kube } from "@remuda/core/kube";
import { dial, findProgram, projectFile, run, waitFor } from "@remuda/sandbox";
import { expect, onTestFinished, test, vi } from "vitest";
import { useCluster } from "../../support/cluster.ts";
import { launch } from "../../support/command.ts";

const cluster = useCluster({ nodes: [], scheduler: false, controllerManager: false });
const REVIEW = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" };
const V1 = "client.authentication.k8s.io/v1";
let made = 0;

const tokenOf = (user: string): string =>
  JSON.parse(readFileSync(cluster.sandbox.plane.kubeconfigFor(user), "utf8")).users[0].user.token;

/** A kubeconfig in a folder of its own, beside `files`. */
function kubeconfig(user: object | undefined, more: object = {}, files: Record<string, string> = {}) {
  const { workspace, plane } = cluster.sandbox;
  const folder = `user-${made++}`;
  for (const [name, text] of Object.entries(files)) chmodSync(workspace.write(`${folder}/${name}`, text), 0o700);
  const authority = relative(workspace.path(folder), plane.certificate);
  return workspace.write(`${folder}/config`, {
    clusters: [
      {
        name: "a",
        cluster: { server: `https://127.0.0.1:${plane.port}`, "certificate-authority": authority, ...more },
      },
      { name: "unused", cluster: {} },
    ],
    users: user && [{ name: "a", user }],
    contexts: [{ name: "a", context: { cluster: "a", user: user && "a" } }],
    "current-context": "a",
  });
}

function connect(file: string) {
  const kube = Kube.connect({ kubeconfig: file }, { name: "test" });
  onTestFinished(() => kube.close());
  const request = { method: "POST", path: "/apis/authentication.k8s.io/v1/selfsubjectreviews", body: REVIEW } as const;
  return async () => JSON.parse(await kube.transport.text(request)).status.userInfo;
}

async function byKubectl(file: string, env: object = {}) {
  const command = [await findProgram("kubectl"), "auth", "whoami", "-o=json"];
  const own = { PATH: process.env.PATH, HOME: cluster.sandbox.workspace.folder, KUBECONFIG: file };
  return JSON.parse(await run(command, { env: { ...own, ...env } })).status.userInfo;
}

async function expectSameUser(file: string, username: string) {
  const [theirs, ours] = [await byKubectl(file), await connect(file)()];
  expect(ours).toEqual(theirs);
  expect(ours.username).toBe(username);
  return ours;
}

/** It notes what it was told, and gives the token that lies beside it. */
const PLUGIN = `#!/bin/sh
cd "$(dirname "$0")"
echo "$KUBERNETES_EXEC_INFO" >> told
echo "$PROMPT" >&2
printf '{"apiVersion":"${V1}","kind":"ExecCredential","status":{"token":"%s"%s}}' "$(cat token)" "$1"`;
const exec = (more: object = {}) => ({
  exec: { apiVersion: V1, command: "./login", interactiveMode: "Never", ...more },
});
const told = (file: string) =>
  readFileSync(join(dirname(file), "told"), "utf8")
    .trim()
    .split(/\n+/)
    .map((line) => JSON.parse(line));

test("a tokenFile is found beside the kubeconfig, and wins over a token", async () => {
  const files = { token: `${tokenOf("remuda-gc")}\n` };
  await expectSameUser(kubeconfig({ tokenFile: "token" }, {}, files), "remuda-gc");
  await expectSameUser(kubeconfig({ tokenFile: "token", token: tokenOf("admin") }, {}, files), "remuda-gc");
});

test.for([{ tokenFile: "token" }, exec()])("%j is read again once it has been refused", async (user) => {
  const file = kubeconfig(user, {}, { token: "expired", login: PLUGIN });
  const whoAmI = connect(file);
  await expect(whoAmI()).rejects.toThrow("Unauthorized");
  cluster.sandbox.workspace.write(`user-${made - 1}/token`, tokenOf("remuda-ray"));
  expect((await whoAmI()).username).toBe("remuda-ray");
});

test.for([false, true])("a plugin is told what kubectl tells it, with provideClusterInfo: %s", async (provide) => {
  const extensions = [{ name: "client.authentication.k8s.io/exec", extension: { audience: "lab" } }];
  const files = { login: PLUGIN, token: tokenOf("remuda-gpu") };
  const file = kubeconfig(exec({ provideClusterInfo: provide }), { extensions }, files);
  await expectSameUser(file, "remuda-gpu");
  expect(told(file).at(-1)).toEqual(told(file)[0]);
});

test.for([
  ["", 1],
  [',"expirationTimestamp":"2001-01-01T00:00:00Z"', 3],
] as const)("a plugin's credential is kept until it expires: %s", async ([expiry, runs]) => {
  const file = kubeconfig(exec({ args: [expiry] }), {}, { login: PLUGIN, token: tokenOf("admin") });
  const whoAmI = connect(file);
  await Promise.all([whoAmI(), whoAmI()]);
  await whoAmI();
  await whoAmI();
  expect(told(file)).toHaveLength(runs);
});

test("a plugin is not run for a user who has a token", async () => {
  await expectSameUser(kubeconfig({ ...exec({ command: "false" }), token: tokenOf("admin") }), "admin");
});

test("the command shows a plugin's prompt", async () => {
  const user = exec({ env: [{ name: "PROMPT", value: "Enter the code ABCD" }] });
  const KUBECONFIG = kubeconfig(user, {}, { login: PLUGIN, token: tokenOf("admin") });
  const command = [process.execPath, projectFile("packages/cli/dist/main.js"), "doctor", "--before-install"];
  const { stdout, stderr } = await launch(command, { KUBECONFIG }).ended;
  expect([stdout, stderr]).toEqual([expect.stringContaining("you are admin"), "Enter the code ABCD\n"]);
});

test.for<[object, RegExp]>([
  [exec({ command: "no-such-login", installHint: "Install it first" }), /no-such-login .*ENOENT. Install it first/],
  [exec({ command: "false" }), /plugin false failed with exit code 1/],
  [exec({ command: "true" }), /printed no ExecCredential/],
  [exec({ interactiveMode: "Always" }), /needs a terminal/],
  [exec({ args: "one" }), /user "a": exec.args: /],
  [{ tokenFile: "absent" }, /tokenFile: ENOENT/],
])("%j fails for kubectl too, and the error says why", async ([user, error]) => {
  const file = kubeconfig(user, {}, { login: PLUGIN, token: tokenOf("admin") });
  await expect(byKubectl(file)).rejects.toThrow(/getting credentials|error/);
  await expect(async () => connect(file)()).rejects.toThrow(error);
});

test("impersonation carries groups, a uid and extras", async () => {
  const extra = { "example.com/scopes": ["read", "write"] };
  const user = { token: tokenOf("admin"), as: "ada", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": extra };
  const groups = ["a", "b", "system:authenticated"];
  expect(await expectSameUser(kubeconfig(user), "ada")).toMatchObject({ uid: "7", groups, extra });
});

test("tls-server-name may be an address", async () => {
  const [user, server] = [{ token: tokenOf("admin") }, `https://localhost:${cluster.sandbox.plane.port}`];
  await expectSameUser(kubeconfig(user, { server, "tls-server-name": "127.0.0.1" }), "admin");
  const wrong = kubeconfig(user, { server, "tls-server-name": "127.0.0.9" });
  await expect(byKubectl(wrong)).rejects.toThrow(/not 127.0.0.9/);
  await expect(connect(wrong)()).rejects.toThrow(/127.0.0.9 is not in the cert/);
});

test("of several files the first wins, and one may be empty", async () => {
  const files = ["remuda-gc", "admin"].map((name) => kubeconfig({ token: tokenOf(name) }));
  await expectSameUser([cluster.sandbox.workspace.write("empty", ""), ...files].join(delimiter), "remuda-gc");
});

test("kubectl proxy is reached with no TLS, no scheme and no user", async () => {
  const KUBECONFIG = cluster.sandbox.plane.kubeconfigFor("remuda-ray");
  const proxy = launch([await findProgram("kubectl"), "proxy", "--port=0"], { KUBECONFIG });
  const [server] = await proxy.prints(/127\.0\.0\.1:\d+/);
  await expectSameUser(kubeconfig(undefined, { server }), "remuda-ray");
});

test.for(["proxy-url", "HTTPS_PROXY"])("with %s, many requests share one tunnel", async (setting) => {
  // Only the proxy knows this name, and takes it for the API server on loopback.
  const target = "api.remuda.test:443";
  const tunnels: unknown[] = [];
  const proxy = createServer().on("connect", ({ url }, client) => {
    tunnels.push(url);
    void dial({ host: "127.0.0.1", port: cluster.sandbox.plane.port }).then((upstream) => {
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      for (const socket of [client, upstream]) socket.on("error", () => undefined);
      client.pipe(upstream).pipe(client);
    });
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    proxy.close();
    vi.unstubAllEnvs();
  });
  const url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const env = setting === "HTTPS_PROXY" ? { HTTPS_PROXY: url } : {};
  const fields = { server: `https://${target}`, "tls-server-name": "kubernetes", [setting]: url };
  const file = kubeconfig({ token: tokenOf("admin") }, fields);

  const theirs = await byKubectl(file, env);
  tunnels.length = 0;
  for (const [name, value] of Object.entries({ NO_PROXY: "", no_proxy: "", ...env })) vi.stubEnv(name, value);
  const whoAmI = connect(file);
  for (let i = 0; i < 5; i++) expect(await whoAmI()).toEqual(theirs);
  expect(tunnels).toEqual([target]);
});

test("a service is not ready while its credentials are refused", async () => {
  const { sandbox } = cluster;
  await cluster.start("watcher");
  const KUBECONFIG = kubeconfig({ tokenFile: "token" }, {}, { token: "wrong" });
  const gc = await sandbox.startService("gc", { settings: { KUBECONFIG } });
  const says = (text: RegExp) =>
    waitFor(`/readyz to match ${text}`, async () => text.test(await (await fetch(`${gc.url}/readyz`)).text()));
  await says(/^waiting for the use of its Lease \(Unauthorized\)\n/);
  rmSync(join(dirname(KUBECONFIG), "token"));
  await says(/tokenFile: ENOENT/);
  sandbox.workspace.write(`user-${made - 1}/token`, tokenOf("remuda-gc"));
  await gc.ready();
  for (const binding of ["rolebinding", "clusterrolebinding"])
    await sandbox.kubectl(["delete", binding, "sandbox-remuda-gc", "--namespace=remuda-system"]);
  await says(/Lease \(.*is forbidden/);
});
