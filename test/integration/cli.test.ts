import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { EVENTS_STREAM } from "@remuda/core/events";
import { AITrainingJob, customKinds, GpuDevice, GpuQueue, RayCluster, TrainJob } from "@remuda/core/resources";
import { projectFile, SERVICES, waitFor } from "@remuda/sandbox";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { rayCluster } from "../faults/manifests.ts";
import { useCluster } from "../support/cluster.ts";
import { launch } from "../support/command.ts";
import { aiJob, replicas, submit } from "../support/elastic.ts";

const cluster = useCluster({ nodes: [{ name: "node-a", gpus: 4 }], services: [...SERVICES] });
const [namespace, ESCAPE] = ["team", "\u001b[2J"];

const kubeOnly = () => ({ KUBECONFIG: cluster.sandbox.plane.kubeconfig });
function withNats() {
  const { url, user, password } = cluster.sandbox.nats.access("integration");
  return { ...kubeOnly(), NATS_URL: url, NATS_USER: user, NATS_PASSWORD: password };
}
const start = (args: string, env: Record<string, string | undefined> = withNats()) =>
  launch([process.execPath, projectFile("packages/cli/dist/main.js"), ...args.split(" ")], {
    HOME: "/nowhere",
    ...env,
  });

async function remuda(args: string, env?: Record<string, string | undefined>) {
  const { code, stdout, stderr } = await start(args, env).ended;
  expect(code, stderr).toBe(0);
  expect(stdout + stderr).not.toContain("\u001b");
  return stdout;
}

beforeAll(async () => {
  const { sandbox, kube } = cluster;
  await sandbox.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: ${namespace}}}`);
  await kube
    .client(GpuQueue)
    .create({ metadata: { name: "research" }, spec: { namespaces: [namespace], guaranteed: 2, limit: 4 } });
  await (await submit(cluster, aiJob("first").role("worker", replicas(3).gpus(1)), namespace)).running();
  await sandbox.apply(rayCluster("second", 2), namespace);
  await cluster.until(RayCluster, { namespace, name: "second" }, ({ status }) => status?.lifecycle?.phase === "Queued");
  const broken = await submit(cluster, aiJob("broken").role("worker").with({ cleanPodPolicy: "None" }), namespace);
  await sandbox.simulated.exit(broken.pod("worker-0"), {
    code: 137,
    reason: "OOMKilled",
    message: `out of memory${ESCAPE}`,
  });
  await broken.phase("Failed");
  await cluster.settled();
});

describe("with only a kubeconfig", () => {
  test("ls lists every kind in one table, in the context's namespace unless told otherwise", async () => {
    const rows = (await remuda("ls -A", kubeOnly()))
      .trim()
      .split("\n")
      .map((line) => line.split(/ +/).slice(0, 5).join(" "));
    expect(rows).toEqual([
      "NAMESPACE NAME STATE QUEUE GPUS",
      "team aitrainingjob/broken Failed - 0",
      "team aitrainingjob/first Running research 3",
      "team raycluster/second Queued research 2",
    ]);
    expect(await start("ls").ended).toEqual({ code: 0, stdout: "", stderr: "No workloads in namespace default.\n" });
    expect(await remuda("ls -n team -o wide")).toContain("out of memory\\u001b");
    expect(parse(await remuda("ls aitj -n team -o yaml"))).toEqual(
      JSON.parse(await remuda("-n team ls AITrainingJobs -o json")),
    );
  });

  test("ls shows the GPUs of a workload that no queue books", async () => {
    const job = await submit(cluster, aiJob("unbooked").role("worker", replicas(2).gpus(16)));
    await job.phase("Pending");
    expect(JSON.parse(await remuda(`ls -n ${job.namespace} -o json`))).toMatchObject([{ state: "Pending", gpus: 32 }]);
  });

  test("of several kubeconfig files that define one name, the first counts", async () => {
    const other = cluster.sandbox.plane.kubeconfigFor("admin", "https://127.0.0.1:1");
    expect(await remuda("ls -A", { KUBECONFIG: `${kubeOnly().KUBECONFIG}:${other}` })).toContain("first");
  });

  test("why goes down to the pod and the cause", async () => {
    expect(await remuda("why aitj/broken -n team", kubeOnly())).toMatch(
      /is Failed.*pod\/broken-worker-0 on node-a: OOMKilled: .*code 137/s,
    );
    expect(await remuda("why raycluster second -n team", kubeOnly())).toMatch(/is Queued.*research.*Pods: none/s);
  });

  test("gpus shows each card's holder, and the queue against its quota", async () => {
    const map = await remuda("gpus", kubeOnly());
    expect(map.match(/node-a .* █{10} 100% .* team\/aitrainingjob\/first/g)).toHaveLength(3);
    expect(map).toMatch(/░{10} +0%.*research +█{8}░{2} 3 +2 +4 +1 +1 \(2 GPUs\) +team/s);
  });
});

describe("with NATS", () => {
  test("why adds the live figures", async () => {
    expect(await remuda("why raycluster/second -n team")).toMatch(
      /place 1 of 1 waiting.*holds 3 GPUs.*best node, node-a, has 1 GPUs/s,
    );
  });

  test("events filters the history, and follows it", async () => {
    const types = async (args: string) =>
      (await remuda(`events ${args} -o json`))
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line).type);
    expect(await types("aitj/first -n team")).toEqual(
      ["created", "queued", "admitted", "running"].map((type) => `dev.remuda.aitrainingjob.${type}`),
    );
    expect(await types("--kind gpudevice --since 1h")).toHaveLength(4);
    expect(await remuda("events -A --type failed")).toMatch(
      /^\S+Z +team +aitrainingjob\/broken +failed .*out of memory.*\n$/,
    );

    const following = start("events -A --follow --name late");
    await submit(cluster, aiJob("late").role("worker"));
    await following.prints(/late +created.*late +running/s);
  });

  test("usage adds up the hours, and says that the history is short", async () => {
    const { stdout, stderr } = await start("usage --by workload -o json").ended;
    const { rows, until, complete } = JSON.parse(stdout);
    const admitted = (await cluster.events({ kind: "GpuClaim", type: "admitted" }))[0]!;
    const hours = (3 * (Date.parse(until) - Date.parse(admitted.time))) / 3_600_000;
    expect(rows).toEqual([
      {
        namespace,
        workload: "aitrainingjob/first",
        gpuHours: expect.toSatisfy((got) => got >= hours - 1e-6 && got <= hours + 3 / 3600),
        split: expect.objectContaining({ idle: 0, lost: 0 }),
      },
    ]);
    expect([complete, stderr]).toEqual([false, expect.stringContaining("The history is shorter than the period")]);
    expect(await remuda("usage --by queue --since 2s -o csv")).toBe("queue,gpu_hours\nresearch,0.001667\n");
  });
});

test.for<[string, RegExp, object?]>([
  ["why trainjob/absent", /trainjob\/absent not found in namespace default/],
  ["why service/a", /"service" is not one of .*rayjob/],
  ["why pod/a", /pod\/a neither waits for GPUs nor has booked any/],
  ["ls --context other", /no context "other"/],
  ["ls", /no kubeconfig found/, {}],
  ["ls -o xml", /Allowed choices are/],
  ["events --since yesterday", /--since.*such as 90s/],
  ["events --type exploded", /--type: "exploded" is not one of/],
  ["events", /NATS_URL is not set/, {}],
  ["events --nats-url nats://me:hunter2@127.0.0.1:1", /cannot connect to NATS at nats:\/\/127/],
  ["lls", /unknown command 'lls'.*Did you mean ls/],
])("%s fails with one clear line", async ([args, line, env]) => {
  const { code, stdout, stderr } = await start(args, env && { ...env }).ended;
  expect({ code, stdout, lines: stderr.trim().split("\n") }).toEqual({
    code: 1,
    stdout: "",
    lines: [expect.stringMatching(line)],
  });
});

test("the services have every metric that the manual lists", async () => {
  const served = await Promise.all(
    SERVICES.map(async (name) => (await fetch(`${cluster.service(name).url}/metrics`)).text()),
  );
  const listed = readFileSync(projectFile("docs/operating.md"), "utf8").match(/remuda_\w+/g)!;
  expect(served.join("").match(/(?<=# TYPE )remuda_\w+/g)).toEqual(expect.arrayContaining(listed));
});

describe("the example", () => {
  const example = (name: string, env: object) =>
    launch(
      [process.execPath, "scripts/run.js", `examples/integrations/${name}.ts`],
      { ...withNats(), ...env },
      projectFile(),
    );

  test("subscriber posts a failure to a webhook, and again if that fails", async () => {
    const posts: string[] = [];
    const webhook = createServer((request, response) => {
      void text(request).then((body) => response.writeHead(posts.push(JSON.parse(body).text) === 1 ? 503 : 200).end());
    }).listen(0, "127.0.0.1");
    onTestFinished(() => webhook.close().closeAllConnections());
    await once(webhook, "listening");
    example("post-failures", { WEBHOOK_URL: `http://127.0.0.1:${(webhook.address() as AddressInfo).port}` });
    await waitFor("its consumer", () => cluster.bus.streams.consumers.info(EVENTS_STREAM, "post-failures"));

    const job = await submit(cluster, aiJob("doomed").role("worker"));
    await cluster.sandbox.simulated.exit(job.pod("worker-0"), 3);
    const post = expect.stringMatching(/^AITrainingJob test-\w+\/doomed failed: .*code 3/);
    await expect.poll(() => posts).toEqual([post, post]);
  });

  test("controller makes a TrainJob for each rate, and prunes the one that is taken out", async () => {
    const own = await cluster.namespace();
    const sweep = (...learningRates: string[]) =>
      cluster.sandbox.apply(
        {
          apiVersion: "example.com/v1",
          kind: "Sweep",
          metadata: { name: "lr" },
          spec: { runtime: "any", learningRates },
        },
        own,
      );
    const rates = async () =>
      (await cluster.list(TrainJob, own)).map(({ spec }) => String(spec.trainer?.env?.[0]?.value)).sort();
    example("sweep-controller", {});
    await sweep("0.1", "0.01");
    await expect.poll(rates).toEqual(["0.01", "0.1"]);
    await sweep("0.1");
    await expect.poll(rates).toEqual(["0.1"]);
    expect(await cluster.sandbox.kubectl(["get", "sweeps", "-n", own])).toMatch(/lr +0/);
  });
});

describe("doctor", () => {
  const failures = async (env?: Record<string, string>) => {
    const { code, stdout } = await start("doctor -o json", env).ended;
    const failed = JSON.parse(stdout).filter(({ result }: { result: string }) => result === "failed");
    expect(code).toBe(Math.min(failed.length, 1));
    return Object.fromEntries(failed.map(({ check, detail }: Record<string, string>) => [check, detail]));
  };

  test("passes a healthy installation, with NATS or without", async () => {
    expect([await failures(), await failures(kubeOnly())]).toEqual([{}, {}]);
    expect(await remuda("doctor")).toMatch(new RegExp(`CRDs +ok +all ${customKinds.length} .*gc +ok +ready`, "s"));
  });

  test("finds a stopped service, a changed CRD, KubeRay and Trainer's webhook", async () => {
    const kubectl = (line: string, input?: string) => cluster.sandbox.kubectl(line.split(" "), input);
    await cluster.stop("gc");
    await kubectl("create deployment rival --image=kuberay/operator:v1.7.0");
    await kubectl(
      'patch crd rayjobs.ray.io --type=json -p [{"op":"remove","path":"/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/lifecycle"}]',
    );
    await cluster.sandbox.apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: validator.trainer.kubeflow.org}
webhooks:
  - name: validator.trainjob.trainer.kubeflow.org
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: gone, name: gone}}
    rules: [{apiGroups: [trainer.kubeflow.org], apiVersions: ["*"], resources: [trainjobs], operations: [CREATE]}]`);
    // The API server ends the watches of a CRD that has changed, and for a moment the watcher reports that too.
    await expect.poll(failures).toEqual({
      gc: expect.stringContaining("has no leader"),
      CRDs: expect.stringContaining("not this release's: RayJob"),
      "Other operators": expect.stringContaining("KubeRay (deployment default/rival)"),
      "Their webhooks": expect.stringContaining("validator.trainer.kubeflow.org"),
    });
    expect((await start(`up --context sandbox`).ended).stderr).toContain("the CRDs of RayJob are not this release's");
  });
});

describe("up, against a cluster that is named,", () => {
  const own = useCluster({ crds: [], nodes: [{ name: "node-a", gpus: 1 }] });

  test("installs the CRDs, runs the services and submits nothing", async () => {
    const up = start(`up --kubeconfig ${own.sandbox.plane.kubeconfig} --context sandbox`, { ...process.env });
    await up.prints("In another terminal");
    await expect.poll(() => own.list(GpuDevice)).toHaveLength(1);
    expect([await own.list(AITrainingJob), await own.list(GpuQueue)]).toEqual([[], []]);
    const second = await start(`up --kubeconfig ${own.sandbox.plane.kubeconfig}`).ended;
    expect(second.stderr).toContain("Remuda already runs against this cluster");
    up.child.kill("SIGINT");
    expect(await up.ended).toMatchObject({ code: 0, stderr: "" });
  });
});
