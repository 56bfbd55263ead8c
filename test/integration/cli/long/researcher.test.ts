// Simulated nodes stand in for kubelets here, so no program runs. test/e2e/first-job.test.ts has those that do.
import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { isForbidden } from "@remuda/core/kube";
import {
  ClusterUsageRecord,
  ConfigMap,
  EventLog,
  GpuClaim,
  GpuQueue,
  type Kind,
  QueueView,
  RayCluster,
  RayJob,
  Secret,
  SUBMITTED_BY,
  submitterOf,
  TrainingRuntime,
  TrainJob,
  UsageRecord,
} from "@remuda/core/resources";
import { createNamespace, projectFile, readManifests, SERVICES, waitFor } from "@remuda/sandbox";
import { beforeAll, describe, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { useCluster } from "../../../support/cluster.ts";
import { launch } from "../../../support/command.ts";
import { installUserRoles, Member, REMUDA } from "../../../support/member.ts";

const cluster = useCluster({
  nodes: [
    { name: "node-a", gpus: 8 },
    { name: "node-b", gpus: 8 },
  ],
  services: SERVICES.filter((name) => name !== "gpu"),
  admissionPlugins: ["OwnerReferencesPermissionEnforcement"],
});
const WRITTEN_BY_REMUDA: Kind[] = [EventLog, QueueView, UsageRecord, GpuClaim];
const slowly = { timeout: 40_000, interval: 300 };

let webhook: Record<string, string>;

beforeAll(async () => {
  webhook = await cluster.sandbox.prepareWebhook();
  await (await cluster.spawn("gpu", webhook)).ready();
  await installUserRoles(cluster.sandbox);
  await cluster.sandbox.apply(readManifests(projectFile("deploy/runtimes")));
});

const member = async (role?: string) => Member.join(cluster.sandbox, await cluster.namespace(), "ada", role);
const states = async (who: Member, args = "ls") => (await who.json(args)).map(({ state }: { state: string }) => state);
const reaches = ({ namespace }: Member, name: string, phase: string) =>
  cluster.until(TrainJob, { namespace, name }, ({ status }) => status?.phase === phase);

async function end(who: Member, name: string, code: number) {
  await reaches(who, name, "Running");
  for (const { metadata } of await cluster.pods(who.namespace, `jobset.sigs.k8s.io/jobset-name=${name}`)) {
    await cluster.sandbox.simulated.exit(metadata, code);
  }
  await reaches(who, name, code === 0 ? "Succeeded" : "Failed");
}

describe("run", () => {
  test("makes a job of every setting, whose code goes with the last job that uses it", async () => {
    const ada = await member();
    const { namespace } = ada;
    await cluster.sandbox.apply(
      `{apiVersion: v1, kind: Secret, metadata: {name: hub}, stringData: {HF_TOKEN: x}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 10}`,
      namespace,
    );
    const folder = ada.folder({
      "data.bin": randomBytes(2_500_000),
      ".env": "KEY=1",
      "remuda.yaml": "gpus: 2\nenv: {RATE: 1.10}\n",
    });
    const flags =
      "--name full --nodes 2 --cpu 2 --memory 4Gi --secret hub --priority urgent --time-limit 2h -l team=vision";
    const { stdout, stderr } = await ada.start(`run -d ${flags} -- python train.py`, folder).ended;
    expect([stdout, stderr]).toEqual([
      "trainjob/full\n",
      expect.stringMatching(/Sending 2 files.*credentials: \.env\./s),
    ]);

    const job = await reaches(ada, "full", "Running");
    expect([job.spec.activeDeadlineSeconds, await cluster.warnings(namespace)]).toEqual([7200, []]);
    const env = [
      { name: "RATE", value: "1.10" },
      { name: "HF_TOKEN", valueFrom: { secretKeyRef: { name: "hub", key: "HF_TOKEN" } } },
    ];
    const resources = { requests: { cpu: "2" }, limits: { memory: "4Gi", "nvidia.com/gpu": "2" } };
    const pod = {
      spec: { priorityClassName: "urgent", containers: [{ resources, env: expect.arrayContaining(env) }] },
    };
    expect(await cluster.pods(namespace, "team=vision")).toMatchObject([pod, pod]);

    const left = async () => [
      ...(await cluster.list(Secret, namespace, "remuda.dev/run")),
      ...(await cluster.list(TrainingRuntime, namespace)),
    ];
    expect(await ada.remuda("rerun full --name again")).toBe("trainjob/again\n");
    await ada.remuda("cancel full");
    const owners = async () =>
      (await left()).map(({ metadata }) => metadata.ownerReferences?.map(({ name }) => name).join());
    await expect.poll(owners, slowly).toEqual(["again", "again", "again", "again"]);
    await ada.remuda("cancel trainjob/again");
    await expect.poll(left, slowly).toEqual([]);
  });

  test("leaves nothing behind if the namespace refuses the code", async () => {
    const ada = await member();
    await cluster.sandbox.apply(
      '{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {secrets: "0"}}}',
      ada.namespace,
    );
    const probe = { metadata: { namespace: ada.namespace, name: "probe" } };
    await waitFor("the quota", () =>
      ada.kube
        .client(Secret)
        .dryRun(probe)
        .then(
          () => false,
          (error) => /exceeded quota/.test(error),
        ),
    );
    expect(await ada.refusal("run -d -- python a.py", ada.folder({ "a.py": "" }))).toMatch(/exceeded quota/);
    await expect
      .poll(
        async () => [await cluster.list(TrainJob, ada.namespace), await cluster.list(TrainingRuntime, ada.namespace)],
        slowly,
      )
      .toEqual([[], []]);
  });

  test("prints objects that the API server takes, and starts from a named runtime", async () => {
    const ada = await member();
    const printed = await ada.remuda("run --dry-run -o yaml --name printed -- python a.py");
    expect(parseAllDocuments(printed).map((each) => each.toJS().kind)).toEqual(["TrainJob", "TrainingRuntime"]);
    expect(await cluster.list(TrainJob, ada.namespace)).toEqual([]);
    await ada.remuda(
      "run -d -f job.yaml",
      ada.folder({ "job.yaml": `\uFEFF---\r\n${printed.replaceAll("\n", "\r\n")}---\r\n` }),
    );
    await reaches(ada, "printed", "Running");

    await ada.remuda("run -d --name jax --runtime jax-distributed -- python a.py");
    expect((await reaches(ada, "jax", "Running")).spec.runtimeRef).toMatchObject({
      name: "jax-distributed",
      kind: "ClusterTrainingRuntime",
    });
    await ada.remuda("run -d --name mpi --runtime mpi-distributed --retries 1 -- mpirun a");
    expect((await reaches(ada, "mpi", "Running")).spec.runtimeRef.kind).toBe("TrainingRuntime");

    await ada.remuda("run -d --name jax --ray --nodes 3 -- python tune.py", ada.folder({ "tune.py": "" }));
    await cluster.until(
      RayJob,
      { namespace: ada.namespace, name: "jax" },
      ({ status }) => status?.rayClusterStatus?.readyWorkerReplicas === 2,
    );
    expect(await ada.refusal("why jax")).toBe('error: "jax" is ambiguous; write rayjob/jax or trainjob/jax');
  });

  test("names what is wrong, and makes nothing", async () => {
    const ada = await member();
    const job =
      "apiVersion: trainer.kubeflow.org/v1alpha1\nkind: TrainJob\nmetadata: {name: a}\nspec: {runtimeRef: {name: r}, trainr: {}}";
    const folder = ada.folder({ "job.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}\n---\n${job}` });
    const refusals: [string, RegExp][] = [
      ["run python train.py", /put the command after --/],
      ["run --secret absent -- a", /--secret: there is no Secret absent/],
      ["run --volume absent:/data -- a", /--volume: there is no PersistentVolumeClaim absent/],
      ["run --runtime absent -- a", /--runtime: there is no ClusterTrainingRuntime absent/],
      ["run -f job.yaml", /job.yaml:3: .*unknown field "spec.trainr"/],
      ["run -f job.yaml --gpus 1", /cannot go with --gpus/],
    ];
    for (const [args, line] of refusals) expect(await ada.refusal(args, folder)).toMatch(line);
    expect([
      await ada.json("ls"),
      await cluster.sandbox.kubectl(["get", "configmap/c", "--ignore-not-found", "-n", ada.namespace]),
    ]).toEqual([[], ""]);
  });
});

test("a sweep runs within its cap with no command attached, and is one thing to ls, suspend, rerun and cancel", async () => {
  const ada = await member();
  await ada.remuda(
    "run -d --name rates --sweep lr=1e-3,3e-4 --sweep seed=1..2 --max-running 2 -- train {lr} {seed}",
    ada.folder({ train: "" }),
  );
  await expect.poll(() => states(ada), slowly).toEqual(["Running", "Running", "Queued", "Queued"]);
  expect(await ada.remuda("ls")).toMatch(/^NAME.*\nsweep\/rates +Running .* 2 Running, 2 Queued\n$/);
  expect(await ada.remuda("ls rates")).toMatch(/trainjob\/rates-2 +Queued .* lr=3e-4 seed=1\n/);

  await end(ada, "rates-0", 3);
  await expect.poll(() => states(ada), slowly).toEqual(["Failed", "Running", "Running", "Queued"]);
  expect(await ada.remuda("suspend rates")).toBe("sweep/rates suspended (3 of 4 jobs)\n");
  await expect.poll(() => states(ada), slowly).toEqual(["Failed", "Suspended", "Suspended", "Suspended"]);
  await cluster.restart("gc");
  await ada.remuda("resume rates");
  await expect.poll(() => states(ada), slowly).toEqual(["Failed", "Running", "Running", "Queued"]);

  const waiting = ada.start("wait rates");
  for (const i of [1, 2, 3]) await end(ada, `rates-${i}`, 0);
  expect(await waiting.ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("sweep/rates: 1 Failed, 3 Succeeded"),
  });
  expect([(await ada.start("wait rates-0").ended).code, (await ada.start("wait rates-1").ended).code]).toEqual([3, 0]);

  await ada.remuda("rerun rates --failed --name retry");
  expect(await ada.json("ls sweep/retry")).toMatchObject([{ name: "retry-0", values: { lr: "1e-3", seed: "1" } }]);
  expect((await ada.start("wait retry --timeout 1s").ended).code).toBe(124);
  const succeeded = async (name: string) =>
    (await ada.remuda(`events ${name} --type succeeded`)).match(/rates-\d/g)?.sort();
  await expect.poll(() => succeeded("rates"), slowly).toEqual(["rates-1", "rates-2", "rates-3"]);
  expect(await ada.remuda("events rates")).not.toContain("retry");
  await ada.remuda("cancel rates");
  expect(await succeeded("sweep/rates")).toHaveLength(3);
  const owners = async (kind: Kind) =>
    (await cluster.list(kind, ada.namespace, "remuda.dev/run")).map(({ metadata }) =>
      metadata.ownerReferences?.map(({ name }) => name).join(),
    );
  await expect.poll(() => owners(ConfigMap), slowly).toEqual(["retry-0"]);
  expect([await states(ada), await owners(Secret)]).toEqual([["Running"], [expect.stringMatching(/^rates-\w{5}$/)]]);
  await ada.remuda("cancel retry");
  await expect.poll(() => owners(Secret), slowly).toEqual([]);
});

test("ls filters and watches, and lists what it may when a kind is forbidden", async () => {
  const ada = await member();
  await cluster.sandbox.apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: trainjobs-only}
rules: [{apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [get, list, watch]}]`);
  const [bob, eve] = [
    await Member.join(cluster.sandbox, ada.namespace, "bob"),
    await Member.join(cluster.sandbox, ada.namespace, "eve", "trainjobs-only"),
  ];
  const watching = eve.start("ls -w");
  await ada.remuda("run -d --name one -l size=small -- a");
  await bob.remuda("run -d --name two -- a");
  await end(ada, "two", 1);
  const names = async (who: Member, flags: string) =>
    (await who.json(`ls ${flags}`)).map(({ name }: { name: string }) => name).join();
  expect([
    await names(ada, "--mine"),
    await names(bob, "--mine"),
    await names(bob, "-l size=small"),
    await names(ada, "--state failed,queued"),
  ]).toEqual(["one", "two", "one", "two"]);
  expect(await eve.start("ls").ended).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("trainjob/one"),
    stderr: expect.stringMatching(/may not list .*rayjobs/),
  });
  expect(await ada.remuda("why two")).toMatch(/\nNext: Read `remuda logs trainjob\/two`/);
  await ada.remuda("cancel two");
  await watching.prints(/two +Failed.*two +Gone/s);
  for (const progressPercentage of [10, 20]) {
    const status = { trainerStatus: { progressPercentage, lastUpdatedTime: "2026-01-01T00:00:00Z" } };
    const ref = { namespace: ada.namespace, name: "one" };
    await cluster.kube.client(TrainJob).patch(ref, { status }, { subresource: "status" });
    await watching.prints(new RegExp(`PROGRESS.*one .* ${progressPercentage}%`, "s"));
  }

  const script = `source <(remuda completion bash); COMP_LINE="$1"; COMP_POINT=\${#1}; _remuda; echo "\${COMPREPLY[@]}"`;
  const completed = async (line: string) =>
    (
      await launch(["bash", "-c", `remuda() { ${REMUDA.join(" ")} "$@"; }; ${script}`, "bash", line], {
        KUBECONFIG: ada.kubeconfig,
      }).ended
    ).stdout.trim();
  expect([
    await completed("remuda re"),
    await completed("remuda logs -f "),
    await completed("remuda run --gpu-"),
  ]).toEqual(["rerun resume", "one", "--gpu-memory --gpu-model"]);
});

test("the submitter cannot be forged, changed or removed, even while the webhook is down", async () => {
  const ada = await member();
  const bob = await Member.join(cluster.sandbox, ada.namespace, "bob");
  const { namespace } = ada;
  const marked = (user: string | null) => ({ annotations: { [SUBMITTED_BY]: user } });
  const job = (name: string, user?: string) => ({
    metadata: { namespace, name, annotations: user ? { [SUBMITTED_BY]: user } : undefined },
    spec: { runtimeRef: { name: "absent" } },
  });
  const jobs = bob.kube.client(TrainJob);
  await waitFor("the webhook", async () => submitterOf(await jobs.preview(job("probe"))));

  const made = [
    await jobs.create(job("plain")),
    await jobs.create(job("forged", ada.user)),
    await jobs.apply(job("applied", ada.user)),
  ];
  const edits = [marked(ada.user), marked(null), { annotations: null }];
  for (const metadata of edits)
    made.push(await ada.kube.client(TrainJob).patch({ namespace, name: "plain" }, { metadata }));
  expect(made.map(submitterOf)).toEqual(Array(6).fill(bob.user));

  // A RayJob's cluster is passed over, so it must not keep a name that it was given once it stands alone.
  await bob.remuda("run -d --ray --name parent -- a");
  const child = await waitFor("its cluster", async () => (await cluster.list(RayCluster, namespace))[0]);
  const clusters = ada.kube.client(RayCluster);
  await clusters.patch(child.metadata, { metadata: marked("somebody") });
  expect(submitterOf(await clusters.patch(child.metadata, { metadata: { ownerReferences: null } }))).toBeUndefined();

  await cluster.stop("gpu");
  try {
    await expect(jobs.create(job("forged-later", ada.user))).rejects.toThrow("failed calling webhook");
    await expect(jobs.patch({ namespace, name: "plain" }, { metadata: marked(ada.user) })).rejects.toThrow(
      "failed calling webhook",
    );
    expect(submitterOf(await jobs.create(job("unmarked")))).toBeUndefined();
    await ada.remuda("run -d --name honest -- a");
    await ada.remuda("suspend plain");
  } finally {
    await (await cluster.spawn("gpu", webhook)).ready();
  }
  expect(
    submitterOf(await jobs.patch({ namespace, name: "unmarked" }, { metadata: marked(ada.user) })),
  ).toBeUndefined();
  expect(await ada.json("ls --mine")).toMatchObject([{ name: "honest" }]);
});

describe("two teams in one queue", () => {
  let ada: Member;
  let rival: Member;

  beforeAll(async () => {
    [ada, rival] = [await member(), await member()];
    await cluster.kube.client(GpuQueue).create({
      metadata: { name: "shared" },
      spec: { namespaces: [ada.namespace, rival.namespace], guaranteed: 2, limit: 4 },
    });
    await cluster.until(QueueView, { namespace: ada.namespace, name: "shared" }, ({ spec }) => spec.pools.length > 0);
  });

  test("each sees its place, and nothing of the other's work but its size", async () => {
    expect(await ada.remuda("run --dry-run --gpus 2 -- a")).toMatch(/would start now/);
    await rival.remuda("run -d --name secret-running --gpus 4 -l cost-centre=hidden -- a");
    await reaches(rival, "secret-running", "Running");
    await rival.remuda("run -d --name secret-waiting --gpus 3 -- a");
    await reaches(rival, "secret-waiting", "Queued");
    await cluster.settled();

    // Users take turns, and the rival has had one, so this job goes before the one that waits already.
    const following = ada.start("run --name mine --gpus 2 -l cost-centre=cc-7 -- a");
    await expect
      .poll(() => following.output.stderr, slowly)
      .toMatch(/trainjob\/mine is Queued, in place 1 of 2: .*limit of 4/);
    following.child.kill("SIGINT");
    expect(await following.ended).toMatchObject({
      code: 130,
      stderr: expect.stringContaining("remuda logs -f trainjob/mine\n"),
    });

    const outputs = await Promise.all(
      ["queues", "why mine", "events", "run --dry-run --gpus 1 -- a", "usage --by workload", "ls --queue shared"].map(
        (args) => ada.remuda(args),
      ),
    );
    expect(outputs).toEqual([
      expect.stringMatching(
        /shared +█{10} 4 +2 +2 +4 +4 +1 +2 \(5 GPUs\).*\n1 +2 +test-\w+ +trainjob\/mine\n2 +3 +\(another\) +-\n/s,
      ),
      expect.stringMatching(/place 1 of 2 waiting.*Next: Wait/s),
      expect.stringMatching(/trainjob\/mine +created.*trainjob\/mine +queued/s),
      expect.stringMatching(/would wait: .* holds 4 of its 4; 2 already wait for 5 GPUs/),
      expect.stringContaining("GPU HOURS"),
      expect.stringContaining("trainjob/mine"),
    ]);
    expect((await ada.start("run --dry-run --gpus 5 -- a").ended).code).toBe(1);

    const readable = await Promise.all(
      WRITTEN_BY_REMUDA.map(async (kind) => (await ada.kube.client(kind).list({ namespace: ada.namespace })).items),
    );
    expect(JSON.stringify([outputs, readable])).not.toMatch(new RegExp(`secret-|hidden|${rival.namespace}`));
    for (const args of ["ls", "events", "usage", "queues", "logs secret-running", "why secret-running"]) {
      expect(await ada.refusal(`${args} -n ${rival.namespace}`)).toMatch(/forbidden/);
    }
    for (const args of ["ls -A", "events -A", "gpus"]) expect(await ada.refusal(args)).toMatch(/forbidden/);
  });

  test("a viewer reads no code, and an editor writes no record or claim", async () => {
    const viewer = await Member.join(cluster.sandbox, ada.namespace, "viewer", "view");
    expect(await viewer.remuda("queues")).toContain("trainjob/mine");
    expect(await viewer.refusal("cancel mine")).toMatch(/forbidden/);
    const { namespace } = ada;
    await expect(viewer.kube.client(Secret).list({ namespace })).rejects.toSatisfy(isForbidden);
    for (const kind of WRITTEN_BY_REMUDA) {
      await expect(ada.kube.client(kind).delete({ namespace, name: "any" })).rejects.toSatisfy(isForbidden);
    }
  });

  test("usage is priced by user, label and model, misses nothing while gc is down, and outlives NATS's data and the namespace", async () => {
    const following = ada.start("events -f --type succeeded");
    await rival.remuda("cancel secret-waiting secret-running");
    await reaches(ada, "mine", "Running");
    const hasRun = (name: string) =>
      cluster.until(
        TrainJob,
        { namespace: ada.namespace, name },
        ({ status }) => status?.phase === "Running" && Date.now() - Date.parse(status.lifecycle!.since) > 3000,
      );
    await hasRun("mine");

    await cluster.stop("gc");
    await end(ada, "mine", 0);
    await ada.remuda("run -d --name unseen --gpus 1 -l cost-centre=cc-8 -- a");
    await hasRun("unseen");
    await end(ada, "unseen", 0);
    await expect.poll(() => cluster.events({ namespace: ada.namespace, type: "released" })).toHaveLength(2);
    await cluster.start("gc");
    await following.prints(/mine +succeeded.*unseen +succeeded/s);

    const times = (await cluster.events({ namespace: ada.namespace, kind: "GpuClaim" })).map(({ time }) =>
      Date.parse(time),
    );
    const hours = [(2 * (times[1]! - times[0]!)) / 3_600_000, (times[3]! - times[2]!) / 3_600_000];
    const report = "usage --by user,label:cost-centre,model --price default=3600";
    const row = (centre: string, gpuHours: number) => ({
      user: ada.user,
      "label:cost-centre": centre,
      gpuHours: expect.closeTo(gpuHours, 5),
      cost: expect.closeTo(gpuHours * 3600, 5),
    });
    const rowsOf = async (who: Member) =>
      (await who.json(report)).rows.sort((a: Record<string, string>, b: Record<string, string>) =>
        a["label:cost-centre"]!.localeCompare(b["label:cost-centre"]!),
      );
    await expect
      .poll(() => rowsOf(ada), slowly)
      .toMatchObject([{ ...row("cc-7", hours[0]!), model: "Stand-in-GPU" }, row("cc-8", hours[1]!)]);
    const before = await rowsOf(ada);

    const nats = cluster.sandbox.nats.servers[0]!;
    await nats.daemon.kill();
    rmSync(nats.store, { recursive: true });
    nats.daemon.start();
    await ada.remuda("run -d --name after -- a");
    await expect.poll(() => ada.remuda("events after"), slowly).toMatch(/running/);
    await cluster.settled();
    expect(await rowsOf(ada)).toEqual(before);

    const stored = await cluster.list(ClusterUsageRecord);
    await cluster.restart("gc");
    await cluster.settled(2000);
    expect([
      await cluster.list(ClusterUsageRecord),
      await cluster.service("gc").metric("remuda_api_writes_total"),
    ]).toEqual([stored, 0]);

    await cluster.sandbox.kubectl(["delete", "namespace", ada.namespace]);
    const { stdout } = await launch([...REMUDA, ...`${report} -n ${ada.namespace} -o json`.split(" ")], {
      KUBECONFIG: cluster.sandbox.plane.kubeconfig,
    }).ended;
    expect(JSON.parse(stdout).rows).toEqual(expect.arrayContaining(before));

    await createNamespace(cluster.kube, ada.namespace);
    const successor = await Member.join(cluster.sandbox, ada.namespace, "successor");
    await successor.remuda("run -d --name fresh --gpus 1 -- a");
    await expect.poll(() => successor.remuda("usage --by workload"), slowly).toContain("trainjob/fresh");
    expect((await successor.remuda("usage --by workload")) + (await successor.remuda("events"))).not.toMatch(
      /mine|unseen/,
    );
  });
});

test("usage records are kept for 13 months, and event logs for 30 days", async () => {
  const namespace = await cluster.namespace();
  const labels = (days: number) => {
    const seconds = String(Math.floor(Date.now() / 1000) - days * 86_400);
    return { "remuda.dev/namespace": namespace, "remuda.dev/from": seconds, "remuda.dev/until": seconds };
  };
  const spec = { namespace, recordedSince: "2020-01-01T00:00:00Z", periods: [] };
  for (const [number, days] of [
    [1, 401],
    [2, 397],
  ] as const) {
    const metadata = { namespace, name: `${namespace}.0000000${number}`, labels: labels(days) };
    await cluster.kube.client(UsageRecord).create({ metadata, spec });
    await cluster.kube.client(ClusterUsageRecord).create({ metadata: { ...metadata, namespace: undefined }, spec });
    await cluster.kube
      .client(EventLog)
      .create({ metadata: { ...metadata, labels: labels(days - 369) }, spec: { events: [] } });
  }
  await cluster.restart("gc");
  const selector = `remuda.dev/namespace=${namespace}`;
  const left = async () => [
    ...(await cluster.list(UsageRecord, namespace)),
    ...(await cluster.list(ClusterUsageRecord, undefined, selector)),
    ...(await cluster.list(EventLog, namespace)),
  ];
  await expect.poll(async () => (await left()).map(({ metadata }) => metadata.name.at(-1))).toEqual(["2", "2", "2"]);
});
