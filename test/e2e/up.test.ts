import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { cacheFolder, projectFile, run, waitFor } from "@remuda/sandbox";
import { afterAll, beforeAll, expect, test } from "vitest";
import { describeOnRealNode } from "../support/cluster.ts";
import { launch } from "../support/command.ts";

const folder = mkdtempSync(join(tmpdir(), "up-"));
const sandboxes = () => readdirSync(folder).filter((name) => name.startsWith("remuda-sandbox-"));
const remuda = (...args: string[]) =>
  launch([join(folder, "node_modules/.bin/remuda"), ...args], {
    ...process.env,
    TMPDIR: folder,
    REMUDA_CACHE: cacheFolder(),
    KUBECONFIG: "/not/read",
  });

/** What is left of a sandbox, beside its folder. */
async function traces(name: string) {
  const commandOf = (pid: string) => existsSync(`/proc/${pid}`) && readFileSync(`/proc/${pid}/cmdline`, "utf8");
  const processes = readdirSync("/proc")
    .filter((pid) => /^\d+$/.test(pid))
    .map(commandOf);
  const cgroups = await run(["find", "/sys/fs/cgroup", "-maxdepth", "6", "-name", name]).catch(() => "");
  const mounts = readFileSync("/proc/mounts", "utf8");
  return [...processes, ...cgroups.split("\n"), ...mounts.split("\n")].filter((text) => text && text.includes(name));
}

beforeAll(async () => {
  writeFileSync(join(folder, "package.json"), "{}");
  const [{ filename }] = JSON.parse(
    await run(["npm", "pack", "--ignore-scripts", "--json", "--pack-destination", folder], { cwd: projectFile() }),
  );
  await run(["npm", "install", "--offline", "--no-audit", `./${filename}`], { cwd: folder });
});
afterAll(() => rmSync(folder, { recursive: true }));

test("on simulated nodes, the installed command says that no code runs, and shows no result", async () => {
  const { code, stdout, stderr } = await remuda("up", "--once", "--simulated").ended;
  expect({ code, stderr }, stdout).toEqual({ code: 0, stderr: "" });
  expect(stdout).toMatch(/simulated, because --simulated was given.*No workload code runs.*All 5 examples succeeded/s);
  expect(stdout).not.toMatch(/pi is|loss/);
  expect(stdout).toMatch(/export KUBECONFIG=.*Submitting the examples/s);
});

describeOnRealNode("remuda up", () => {
  test("runs the examples after a kill -9, beside a sandbox that Ctrl-C ends, and leaves nothing", async () => {
    const [killed, interrupted] = [remuda("up", "--stand-in-gpus"), remuda("up", "--stand-in-gpus")];
    await Promise.all([killed, interrupted].map((each) => each.prints("services are ready", 600_000)));
    const earlier = sandboxes();
    expect((await Promise.all(earlier.map(traces))).map(({ length }) => length > 5)).toEqual([true, true]);
    killed.child.kill("SIGKILL");
    interrupted.child.kill("SIGINT");
    expect((await interrupted.ended).code).toBe(130);

    const once = remuda("up", "--once", "--stand-in-gpus");
    const own = await waitFor("its folder", () => sandboxes().find((name) => !earlier.includes(name)));
    const { code, stdout, stderr } = await once.ended;
    expect({ code, stderr }, stdout).toEqual({ code: 0, stderr: "" });
    expect([sandboxes(), ...(await Promise.all([...earlier, own].map(traces)))].flat()).toEqual([]);

    const all = (pattern: RegExp) => [...stdout.matchAll(pattern)].map((match) => match[1]!);
    expect(Number(all(/pi is about (\S+)/g)[0])).toBeCloseTo(Math.PI, 1);
    expect(all(/hit on estimate-pi-.*(head|worker)/g).sort()).toEqual(["head", "worker"]);
    const losses = all(/on 2 ranks: loss (\S+)/g).map(Number);
    expect(losses.at(-1)).toBeLessThan(losses[0]! / 10);
    expect(stdout).toMatch(/gang-a +running.*gang-b waits with 0 pods.*gang-a +succeeded.*gang-b +running/s);
    expect(stdout).toMatch(/short-lived +succeeded.*short-lived +collected/s);
    expect(stdout).toMatch(/GPUs are stand-ins.*export KUBECONFIG=.*export NATS_URL=nats:\/\/127\.0\.0\.1/s);
  }, 900_000);
});
