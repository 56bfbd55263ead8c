// The command on a real kubelet, as a user whose only right is `edit` in one namespace. The GPUs are stand-ins.
import { createHash, randomBytes } from "node:crypto";
import { chmodSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { GpuQueue, QueueView, Secret, TrainJob } from "@remuda/core/resources";
import { IMAGES, projectFile, pythonEnvironment, run, SERVICES } from "@remuda/sandbox";
import { afterEach, beforeAll, expect, test } from "vitest";
import { describeOnRealNode, useCluster } from "../support/cluster.ts";
import { launch } from "../support/command.ts";
import { installUserRoles, Member, REMUDA } from "../support/member.ts";

const AWKWARD = [
  "two words",
  "",
  "$(HOME)",
  "$$",
  "$HOME",
  "it's",
  '"',
  "\\n",
  "*",
  "`id`",
  "-n",
  "--version",
  "--",
  "{lr}",
  "é",
];

describeOnRealNode("a member of one namespace", () => {
  const cluster = useCluster({ nodes: { real: true, gpus: 4 }, services: [...SERVICES] });
  let ada: Member;
  const busybox = (flags: string, script: string, ...args: string[]) => [
    "run",
    "--image",
    IMAGES.busybox,
    ...flags.split(" "),
    "--",
    "sh",
    "-c",
    script,
    "sh",
    ...args,
  ];
  const shell = (script: string, cwd?: string) =>
    launch(["bash", "-ec", `remuda() { ${REMUDA.join(" ")} "$@"; }\n${script}`], { KUBECONFIG: ada.kubeconfig }, cwd)
      .ended;

  /** A folder whose requirements.txt installs a wheel from the folder itself, since no index is within reach. */
  async function withRequirements(files: Record<string, string> = {}) {
    const folder = ada.folder(files);
    const wheel = `
import zipfile
with zipfile.ZipFile("tiny-1.0-py3-none-any.whl", "w") as wheel:
    wheel.writestr("tiny.py", "print('installed')")
    wheel.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\\nName: tiny\\nVersion: 1.0\\n")
    wheel.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
    wheel.writestr("tiny-1.0.dist-info/RECORD", "")
open("requirements.txt", "w").write("--no-index\\n/remuda/work/tiny-1.0-py3-none-any.whl\\n")`;
    await run([join(await pythonEnvironment(), "bin/python"), "-c", wheel], { cwd: folder });
    return folder;
  }

  // A job that a failed test leaves would keep the GPUs from the next.
  afterEach(() => cluster.sandbox.kubectl(["delete", "trainjobs", "--all", "-n", ada.namespace]));

  beforeAll(async () => {
    await installUserRoles(cluster.sandbox);
    ada = await Member.join(cluster.sandbox, await cluster.namespace(), "ada");
    await cluster.kube
      .client(GpuQueue)
      .create({ metadata: { name: "lab" }, spec: { namespaces: [ada.namespace], guaranteed: 4 } });
    await cluster.until(QueueView, { namespace: ada.namespace, name: "lab" }, ({ spec }) => spec.pools.length > 0);
  });

  test("follows docs/first-job.md", async () => {
    const page = readFileSync(projectFile("docs/first-job.md"), "utf8");
    const blocks = (language: string) =>
      [...page.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"))].map((match) => match[1]!);
    const folder = ada.folder({ "train.py": blocks("python")[0]! });
    const outputs: string[] = [];
    for (const block of blocks("sh")) {
      const { code, stdout, stderr } = await shell(block, folder);
      expect(code, block + stdout + stderr).toBe(0);
      outputs.push(stdout);
    }

    const [first, , pair, sweep, tidy] = outputs;
    const losses = [...first!.matchAll(/^\[node-0\] step \d+: loss (\S+)$/gm)].map((match) => Number(match[1]));
    expect(losses).toHaveLength(4);
    expect(losses[3]).toBeLessThan(losses[0]! / 10);
    expect(pair).toMatch(/would start now.*\[node-0\] step 150.*trainjob\/pair is Succeeded/s);
    expect(pair).toContain("[node-1] step 150");
    expect(sweep).toMatch(
      /sweep\/rates +Succeeded.*4 Succeeded.*rates-3 .*lr=0.03 seed=2\n(\[rates-\d node-0\] step 150: loss \S+\n){4}$/s,
    );
    expect(tidy).toMatch(/trainjob\/pair +0\.\d+.*sweep\/rates cancelled/s);
    await expect.poll(() => cluster.list(Secret, ada.namespace)).toEqual([]);
  });

  test("gets the folder, the arguments and the variables to the program exactly, and its exit code back", async () => {
    const data = randomBytes(3_000_000);
    const folder = ada.folder({
      ".gitignore": "*.log\n",
      "out.log": "",
      ".env": "A=1",
      "@dir/big data.bin": data,
      "go.sh": "#!/bin/sh\necho executable",
    });
    chmodSync(join(folder, "go.sh"), 0o755);
    symlinkSync("go.sh", join(folder, "link"));
    const script = `./link; find . ! -type d | sort | tr '\\n' ' '; echo; sha256sum ./@dir/*; printf '<%s>' "$@" "$V"; printf '\\n\\033[1;31mred\\033[0m \\033]0;title\\007\\033[2Jdone\\n1%%\\r100%%\\n'; exit 7`;
    const { code, stdout, stderr } = await ada.start(busybox("--name exact -e V=$(PATH)$$", script, ...AWKWARD), folder)
      .ended;
    expect(stdout.replaceAll("[node-0] ", "").split("\n"), stderr).toEqual([
      "executable",
      "./.gitignore ./@dir/big data.bin ./go.sh ./link ",
      `${createHash("sha256").update(data).digest("hex")}  ./@dir/big data.bin`,
      [...AWKWARD, "$(PATH)$$"].map((word) => `<${word}>`).join(""),
      "red done",
      "100%",
      "",
    ]);
    expect([code, stderr]).toEqual([7, expect.stringContaining("remuda why trainjob/exact")]);
    const why = await ada.remuda("why exact");
    expect(why).toContain("| red done");
    expect(why + stderr).not.toMatch(/\[1;31m|\p{Cc}(?<!\n)/u);
  });

  test("follows a job through a restart, and reads one rank or attempt", async () => {
    const run = await ada.start(
      busybox("--name twice --nodes 2 --retries 1", 'echo "rank $RANK of $WORLD_SIZE"; sleep 4; exit 3'),
    ).ended;
    expect([run.code, run.stdout.trim().split("\n").sort()], run.stderr).toEqual([
      3,
      [0, 0, 1, 1].map((rank) => `[node-${rank}] rank ${rank} of 2`),
    ]);
    const [pod] = await cluster.pods(ada.namespace, "jobset.sigs.k8s.io/jobset-name=twice");
    const rank = pod!.metadata.annotations!["batch.kubernetes.io/job-completion-index"];
    expect(await ada.remuda(`logs twice --rank ${rank} --attempt 2`)).toBe(`rank ${rank} of 2\n`);
    expect(await ada.start("logs twice --rank 0 --attempt 1").ended).toMatchObject({
      code: 0,
      stdout: "rank 0 of 2\n",
      stderr: expect.stringContaining("the last lines were kept"),
    });
    expect(await ada.refusal("logs twice --attempt 3")).toMatch(
      /no pod of trainjob\/twice has the log of attempt 3; there is that of 2/,
    );
    expect(await ada.refusal("logs twice --rank 9")).toMatch(/has no rank 9/);
  });

  test("waits for a queued job, enters a running one, and follows it through a suspension", async () => {
    const folder = ada.folder({ "note.txt": "sent" });
    await ada.remuda(busybox("-d --name long --gpus 2 --nodes 2", "echo up; sleep 600"), folder);
    await ada.remuda("wait long --for running");
    await ada.remuda(busybox("-d --name next --gpus 1", "echo my turn"));
    const [queued, following] = [ada.start("logs next"), ada.start("logs long -f --rank 1")];

    const entered = await shell(
      `echo piped | remuda exec long --rank 1 -- sh -c 'cat note.txt -; echo $RANK >&2; exit 5'`,
    );
    expect(entered).toEqual({ code: 5, stdout: "sentpiped\n", stderr: "1\n" });
    const onTerminal = await shell(
      `script -qec "stty cols 91 rows 23; ${REMUDA.join(" ")} exec long -- sh -c 'until stty size | grep 91; do sleep 1; done'" /dev/null < <(sleep 20 2>&-)`,
    );
    expect(onTerminal).toMatchObject({ code: 0, stdout: expect.stringContaining("23 91") });
    const viewer = await Member.join(cluster.sandbox, ada.namespace, "viewer", "view");
    expect(await viewer.refusal("exec long -- id")).toMatch(/forbidden/);

    await ada.remuda("suspend long");
    expect(await queued.ended).toMatchObject({
      code: 0,
      stdout: "[node-0] my turn\n",
      stderr: expect.stringContaining("is Queued, in place 1 of 1"),
    });
    await ada.remuda("resume long");
    await following.prints(/^up\nup\n$/);
    await ada.remuda("cancel long");
    expect(await following.ended).toMatchObject({ code: 0, stdout: "up\nup\n" });
  });

  test("installs requirements first, and stops a job at its time limit", async () => {
    const folder = await withRequirements();
    // The sandbox's Python is mounted read-only.
    const flags = "--name pip -r requirements.txt -e PIP_TARGET=/tmp/site -e PYTHONPATH=/tmp/site".split(" ");
    expect(await ada.remuda(["run", ...flags, "--", "python", "-c", "import tiny"], folder)).toContain(
      "[node-0] installed\n",
    );

    expect((await ada.start(busybox("--name late --time-limit 5s", "sleep 600")).ended).code).toBe(1);
    expect((await cluster.get(TrainJob, { namespace: ada.namespace, name: "late" }))?.status?.lifecycle?.reason).toBe(
      "DeadlineExceeded",
    );
  });

  test("runs the folder on Ray, with its requirements, and its tasks import its modules", async () => {
    const main = `
import json, os, sys, ray, shapes, tiny
ray.init()
print("got", json.dumps([ray.get(ray.remote(shapes.describe).remote()), os.environ["V"], sys.argv[1:]], separators=(",", ":"), ensure_ascii=False))`;
    const folder = await withRequirements({
      "main.py": main,
      "shapes.py": "def describe(): return open('note.txt').read()",
      "note.txt": "sent",
    });
    const flags =
      "--ray -r requirements.txt --name tune --gpus 1 --cpu 1 -e V=$(PATH) -e RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES=100000000".split(
        " ",
      );
    const printed = `\ngot ${JSON.stringify(["sent", "$(PATH)", AWKWARD])}\n`;
    expect(await ada.remuda(["run", ...flags, "--", "python", "main.py", ...AWKWARD], folder)).toContain(printed);
    expect(await ada.remuda("logs tune")).toContain(printed);
  });
});
