// What `remuda run -- COMMAND` did not make: manifests, JobSets and plain Jobs. The nodes are simulated.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { GpuQueue, JobSet, SUBMITTED_BY, SUSPENDED_BECAUSE } from "@remuda/core/resources";
import { SERVICES } from "@remuda/sandbox";
import { beforeAll, expect, test } from "vitest";
import { readTrace } from "../../../bench/replay/trace.ts";
import { useCluster } from "../../../support/cluster.ts";
import { webhookReady } from "../../../support/gpu.ts";
import { installUserRoles, Member } from "../../../support/member.ts";

const cluster = useCluster({
  nodes: [{ name: "node-a", gpus: 8 }],
  services: SERVICES.filter((name) => name !== "gpu"),
});
const slowly = { timeout: 60_000, interval: 300 };

beforeAll(async () => {
  await (await cluster.spawn("gpu", await cluster.sandbox.prepareWebhook())).ready();
  await installUserRoles(cluster.sandbox);
});

/** A member of a new namespace, whose queue has the same name and a limit of 2 GPUs. */
async function member() {
  const namespace = await cluster.namespace();
  await cluster.kube
    .client(GpuQueue)
    .create({ metadata: { name: namespace }, spec: { namespaces: [namespace], limit: 2 } });
  const ada = await Member.join(cluster.sandbox, namespace, "ada");
  await expect.poll(() => ada.json("queues"), slowly).toHaveLength(1);
  return ada;
}

const jobSpec = (gpus: number) =>
  `{template: {spec: {restartPolicy: Never, containers: [{name: main, image: busybox, resources: {limits: {nvidia.com/gpu: ${gpus}}}}]}}}`;
const jobSet = (name: string, gpus = 0) => `---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: ${name}}
spec: {replicatedJobs: [{name: workers, replicas: 2, template: {spec: ${jobSpec(gpus)}}}]}
`;

test("ls and why take a JobSet and a plain Job by name, and usage counts both in a trace that the replay reads", async () => {
  const ada = await member();
  const { namespace } = ada;
  await webhookReady(cluster, namespace);
  await cluster.sandbox.apply(
    `{apiVersion: batch/v1, kind: Job, metadata: {name: plain}, spec: ${jobSpec(2)}}`,
    namespace,
  );
  await expect.poll(() => ada.json("ls job/plain"), slowly).toMatchObject([{ kind: "Job", state: "Running", gpus: 2 }]);
  await ada.remuda("run -d -f set.yaml", ada.folder({ "set.yaml": jobSet("set", 1) }));
  await expect
    .poll(() => ada.json("ls set"), slowly)
    .toMatchObject([{ kind: "JobSet", state: "Queued", user: ada.user }]);
  await expect
    .poll(() => ada.json("why set"), slowly)
    .toMatchObject({ place: { position: 1 }, next: expect.stringMatching(/^Wait/) });
  expect(
    await Promise.all([ada.refusal("cancel plain"), ada.refusal("logs job/plain"), ada.refusal("ls absent")]),
  ).toEqual([
    "error: job/plain is not of a kind that Remuda runs, so only ls and why take it; use kubectl",
    "error: job/plain is not of a kind that Remuda runs, so only ls and why take it; use kubectl",
    `error: absent not found in namespace ${namespace}`,
  ]);

  await expect.poll(async () => (await ada.json("usage")).rows[0]?.gpuHours, slowly).toBeGreaterThan(4 / 3600);
  await cluster.sandbox.kubectl(["delete", "job/plain", "-n", namespace]);
  const charged = async () =>
    (await ada.json("usage --by workload")).rows
      // Records count whole seconds, and a trace leaves out a job that had none.
      .filter(({ gpuHours }: { gpuHours: number }) => gpuHours >= 2 / 3600)
      .map(({ workload }: { workload: string }) => workload)
      .sort();
  await expect.poll(charged, slowly).toEqual(["job/plain", "jobset/set"]);
  await ada.remuda("cancel set");
  const file = join(ada.folder(), "jobs.csv");
  const replayed = async () => {
    writeFileSync(file, await ada.remuda("usage -o trace"));
    return readTrace(file);
  };
  const traced = { team: namespace, gpus: 2 };
  await expect.poll(replayed, slowly).toMatchObject([traced, traced]);
});

test("a file's workloads are all named on Ctrl-C, and one that was saved from the cluster runs again", async () => {
  const ada = await member();
  const { namespace } = ada;
  const following = ada.start("run -f sets.yaml", ada.folder({ "sets.yaml": jobSet("one") + jobSet("two") }));
  await expect.poll(() => following.output.stderr, slowly).toContain("jobset/two is Running");
  following.child.kill("SIGINT");
  expect(await following.ended).toMatchObject({
    code: 130,
    stderr: expect.stringMatching(/logs -f jobset\/one\n.*logs -f jobset\/two\n.*cancel jobset\/one jobset\/two\n$/),
  });

  const saved = await cluster.sandbox.kubectl(["get", "jobset/one", "-o", "yaml", "-n", namespace]);
  const folder = ada.folder({ "saved.yaml": saved.replace("name: one", "name: saved") });
  expect(await ada.remuda("run -d -f saved.yaml", folder)).toBe("jobset/saved\n");

  const idled = { metadata: { annotations: { [SUSPENDED_BECAUSE]: "its GPUs were idle" } }, spec: { suspend: true } };
  await cluster.kube.client(JobSet).patch({ namespace, name: "two" }, idled);
  await ada.remuda("rerun two --name again");
  const copy = await cluster.until(JobSet, { namespace, name: "again" });
  expect(Object.keys(copy.metadata.annotations ?? {})).toEqual([SUBMITTED_BY]);
});

test("run says what it cannot do before it makes anything", async () => {
  const ada = await member();
  const folder = ada.folder({ "twice.yaml": jobSet("same") + jobSet("same") });
  const refusals = ["run -d -f twice.yaml", "run -f .", "run --max-running 2 -- a", "usage --prices ."];
  expect(await Promise.all(refusals.map((args) => ada.refusal(args, folder)))).toEqual([
    "error: twice.yaml:7: metadata.name: jobset/same is already at twice.yaml:2",
    expect.stringMatching(/^error: -f: .*directory/),
    "error: --max-running goes with --sweep",
    expect.stringMatching(/^error: --prices: .*directory/),
  ]);
  const { stderr } = await ada.start("run --dry-run -o yaml -- a", folder).ended;
  expect(stderr).toContain("For a manifest to submit, add --no-folder.");
  expect(await ada.json("ls")).toEqual([]);
});
