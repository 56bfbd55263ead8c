// The release's own chart and images run real work. The steps that follow are those of docs/installing.md.
import { join } from "node:path";
import { Bus, history } from "@remuda/core/events";
import { type Kind, lifecycleOf, RayCluster, TrainJob } from "@remuda/core/resources";
import { projectFile, readManifests, SERVICES } from "@remuda/sandbox";
import { beforeAll, expect, test } from "vitest";
import { checkOut, describeEachRelease } from "../../release/releases.ts";
import {
  loadOneImage,
  loadServiceImages,
  NATS_IMAGE,
  natsAccess,
  prepareForChart,
  SYSTEM,
} from "../../support/chart.ts";
import { describeOnRealNode, useCluster } from "../../support/cluster.ts";
import { launch } from "../../support/command.ts";
import { eventsOwedBy } from "../../support/events.ts";
import { CHART, helm } from "../../support/helm.ts";
import { REMUDA } from "../../support/member.ts";
import { rayCluster } from "../../support/ray.ts";
import { small } from "../../support/real-ray.ts";
import { trainJob } from "../../support/training.ts";

const namespace = "default";
const resources = { requests: { cpu: "10m" } };
const VALUES = {
  image: { pullPolicy: "Never", tag: "released" },
  nats: { image: NATS_IMAGE, resources, storage: { className: "" } },
  defaults: { resources },
};

function upgradeFrom(commit: string) {
  const cluster = useCluster({ nodes: { real: true, gpus: 4 }, crds: [] });
  const release = (...args: string[]) => [...args, `--namespace=${SYSTEM}`, "--wait", "--timeout=8m"];
  const run = (args: string[], values?: object) => helm(release(...args), values, cluster.sandbox.plane.kubeconfig);
  const reaches = (kind: Kind, name: string, phase: string) =>
    cluster.until(kind, { namespace, name }, (object) => lifecycleOf(object)?.phase === phase);
  const submit = (name: string, gpus: number, ...command: string[]) =>
    cluster.sandbox.apply(trainJob(name).gpus(gpus).trainer({ command }).build());
  const remove = (kind: Kind, name: string) => cluster.kube.client(kind).delete({ namespace, name });

  /** Each running container of the workloads with these names. A restart would give it another id. */
  const containers = async (...names: string[]) =>
    (await cluster.pods(namespace))
      .filter(({ metadata }) => names.some((name) => metadata.name.startsWith(name)))
      .map(({ metadata, status }) => [
        metadata.uid,
        metadata.deletionTimestamp,
        status?.containerStatuses?.map(({ restartCount, state }) => [restartCount, state]),
      ]);

  async function eventIds() {
    const bus = await Bus.connect(await natsAccess(cluster));
    const ids = [];
    for await (const { id, data } of history(bus, {})) if (data.type !== "gap") ids.push(id);
    await bus.close();
    return ids;
  }

  /** The history starts as it did, repeats nothing, and has all that the objects' status counts. */
  async function expectWholeHistory(before: string[]) {
    const objects = [...(await cluster.list(TrainJob)), ...(await cluster.list(RayCluster))];
    await expect.poll(eventIds).toEqual(expect.arrayContaining(objects.flatMap((each) => eventsOwedBy(each))));
    const ids = await eventIds();
    expect([ids.slice(0, before.length), ids]).toEqual([before, [...new Set(ids)]]);
  }

  const replaced = () =>
    expect.poll(() => cluster.pods(SYSTEM, "remuda.dev/nats-client")).toHaveLength(SERVICES.length);

  beforeAll(async () => {
    const { sandbox } = cluster;
    const checkout = await checkOut(commit);
    await loadServiceImages(sandbox, checkout, VALUES.image.tag);
    await loadOneImage(sandbox, "remuda/remuda:next");
    await prepareForChart(sandbox, 1);
    await run(["install", "remuda", join(checkout, "deploy/helm/remuda")], VALUES);
    await sandbox.apply(readManifests(join(checkout, "deploy/runtimes")));
    await sandbox.apply(
      `{apiVersion: remuda.dev/v1alpha1, kind: GpuQueue, metadata: {name: all}, spec: {namespaces: [${namespace}]}}`,
    );
    await sandbox.apply(
      rayCluster("ray")
        .head(small(1, { gpus: 1 }))
        .manifest(),
    );
    await sandbox.apply(
      trainJob("steady")
        .nodes(2)
        .gpus(1)
        .trainer({ command: ["sleep", "9999"] })
        .build(),
    );
    await submit("leaving", 1, "sleep", "9999");
    await reaches(RayCluster, "ray", "Running");
    for (const name of ["steady", "leaving"]) await reaches(TrainJob, name, "Running");
    await submit("waiting", 1, "true");
    await reaches(TrainJob, "waiting", "Queued");
  });

  test("restarts no pod, keeps the history whole, and starts queued work in its turn", async () => {
    await expectWholeHistory([]);
    const [before, events] = [await containers("ray", "steady"), await eventIds()];
    expect(before).toHaveLength(3);

    await cluster.sandbox.kubectl(["apply", "--server-side", "--force-conflicts", "-f", projectFile("deploy/crds")]);
    await run(["upgrade", "remuda", CHART, "--reset-then-reuse-values"], {
      image: { repository: "remuda/remuda", tag: "next" },
    });
    await replaced();
    const doctor = () => launch([...REMUDA, "doctor"], { KUBECONFIG: cluster.sandbox.plane.kubeconfig }).ended;
    await expect.poll(doctor).toMatchObject({ code: 0 });
    expect(await containers("waiting")).toEqual([]);
    await remove(TrainJob, "leaving");
    await reaches(TrainJob, "waiting", "Succeeded");

    expect(await containers("ray", "steady")).toEqual(before);
    await expectWholeHistory(events);
  });

  test("goes back once GPU work has ended, and restarts no other pod", async () => {
    await cluster.sandbox.apply(
      trainJob("plain")
        .trainer({ command: ["sleep", "9999"] })
        .build(),
    );
    await reaches(TrainJob, "plain", "Running");
    await remove(RayCluster, "ray");
    await remove(TrainJob, "steady");
    await expect.poll(() => containers("ray", "steady")).toEqual([]);
    const [before, events] = [await containers("plain"), await eventIds()];

    await run(["rollback", "remuda", "1"]);
    await replaced();
    await submit("later", 4, "true");
    await reaches(TrainJob, "later", "Succeeded");
    await reaches(TrainJob, "plain", "Running");
    expect(await containers("plain")).toEqual(before);
    await expectWholeHistory(events);
  });
}

describeOnRealNode("on a real node,", () => describeEachRelease("an upgrade of the chart from", upgradeFrom));
