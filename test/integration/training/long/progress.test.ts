import "@remuda/core/service";
import type { IncomingMessage } from "node:http";
import { request } from "node:https";
import { readAll } from "@remuda/core/kube";
import { ConfigMap } from "@remuda/core/resources";
import { freePort, projectFile } from "@remuda/sandbox";
import { beforeAll, expect, test } from "vitest";
import { issue } from "../../../../services/gpu/src/controllers/webhook/certificate.ts";
import { useCluster } from "../../../support/cluster.ts";
import { runtime, trainJob } from "../../../support/training.ts";
import { TrainingRun, type Whole } from "../../../support/training-run.ts";

const cluster = useCluster({ services: ["watcher"] });
const lastUpdatedTime = "2026-01-01T00:00:00Z";
const ports: number[] = [];
let run: TrainingRun;
/** What the job's pods are given. */
let given: { url: string; audience: string; ca: string };

const tokenFor = async (namespace: string, audience: string) =>
  (await cluster.sandbox.kubectl(["create", "token", "default", "-n", namespace, "--audience", audience])).trim();

async function post(token: string, body: unknown, url = given.url) {
  const options = { method: "POST", ca: given.ca, headers: { authorization: `Bearer ${token}` } };
  const response = await new Promise<IncomingMessage>((resolve, reject) =>
    request(url, options, resolve).on("error", reject).end(JSON.stringify(body)),
  );
  return `${response.statusCode} ${JSON.parse(await readAll(response)).message}`;
}

beforeAll(async () => {
  const { workspace } = cluster.sandbox;
  const { cert, key } = await issue("127.0.0.1", new Date());
  for (const [file, pem] of Object.entries({ "tls.crt": cert, "ca.crt": cert, "tls.key": key }))
    workspace.write(`progress/${file}`, pem);
  ports.push(await freePort(), await freePort());
  for (const port of ports) {
    const replica = await cluster.spawn("training", {
      TRAINJOB_PROGRESS_URL: `https://127.0.0.1:${ports[0]}`,
      TRAINJOB_PROGRESS_PORT: String(port),
      TRAINJOB_PROGRESS_TLS_DIR: workspace.path("progress"),
    });
    await replica.ready();
  }
  run = await TrainingRun.start(cluster, trainJob(), runtime());
  await run.reaches("Running");
  const { containers, volumes } = (await run.jobs())[0]!.spec.template.spec;
  const [{ serviceAccountToken }, { configMap }] = volumes[0].projected.sources;
  given = {
    url: containers[0].env.find(({ name }: Whole) => name === "KUBEFLOW_TRAINER_SERVER_URL").value,
    audience: serviceAccountToken.audience,
    ca: (await cluster.get(ConfigMap, { namespace: run.namespace, name: configMap.name }))!.data!["ca.crt"]!,
  };
});

test("a report with the wrong token, job or content is refused", async () => {
  const good = { trainerStatus: { progressPercentage: 1, lastUpdatedTime } };
  const token = await tokenFor(run.namespace, given.audience);
  const ofOther = (text: string) => text.replace("/job/", "/other/");
  const otherToken = await tokenFor(run.namespace, ofOther(given.audience));
  expect(await post("nonsense", good)).toMatch(/^403/);
  expect(await post(otherToken, good)).toMatch(/^403/);
  expect(await post(await tokenFor("default", given.audience), good)).toMatch(/^403/);
  expect(await post(otherToken, good, ofOther(given.url))).toMatch(/^404/);
  expect(await post(token, { trainerStatus: {} })).toMatch(/^422 trainerStatus.lastUpdatedTime/);
  expect(await post(token, { trainerStatus: { progressPercentage: 101, lastUpdatedTime } })).toMatch(
    /^422 .*progressPercentage/,
  );
  expect(await post(token, { ...good, padding: "x".repeat(66_000) })).toMatch(/^413/);
  expect((await run.status()).trainerStatus).toBeUndefined();
});

test("each report replaces the last, through the leader or a standby, and outlasts the job", async () => {
  const token = await tokenFor(run.namespace, given.audience);
  const first = {
    progressPercentage: 40,
    estimatedRemainingSeconds: 90,
    metrics: [{ name: "step", value: "4" }],
    lastUpdatedTime,
  };
  expect(await post(token, { trainerStatus: first, phase: "Failed" })).toBe("200 stored");
  expect(await run.status()).toMatchObject({ phase: "Running", trainerStatus: first });
  const last = { progressPercentage: 100, lastUpdatedTime };
  expect(await post(token, { trainerStatus: last }, given.url.replace(`:${ports[0]}`, `:${ports[1]}`))).toBe(
    "200 stored",
  );
  await run.finish("node", 1);
  expect((await run.reaches("Succeeded")).trainerStatus).toEqual(last);
});

test("any user may read the version that the SDK looks for", async () => {
  await cluster.sandbox.kubectl(["apply", "-f", projectFile("deploy/kubeflow-sdk.yaml")]);
  const read = [
    "--as=someone",
    "-n",
    "kubeflow-system",
    "get",
    "configmap/kubeflow-trainer-public",
    "-o=jsonpath={.data.kubeflow_trainer_version}",
  ];
  await expect.poll(() => cluster.sandbox.kubectl(read)).toBe("v2.3.0");
});
