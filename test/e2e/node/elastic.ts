import { Pod } from "@remuda/core/resources";
import { IMAGES } from "@remuda/sandbox";
import { expect, test } from "vitest";
import { describeOnRealNode } from "../../support/cluster.ts";
import { aiJob, replicas, submit } from "../../support/elastic.ts";
import { cluster } from "./cluster.ts";

/** Serves its own address, and then `done` once it has fetched that of every worker. */
const SERVER = `
mkdir /www && echo "$TRAININGJOB_SERVICE" > /www/index.html && httpd -p "$TRAININGJOB_PORTS" -h /www
for worker in \${WORKER_HOSTS//,/ }; do until wget -T 1 -qO- "http://$worker/"; do sleep 0.2; done; done
touch /www/done && sleep 600`;

/** The first life of worker 1 is killed before it serves anything. */
const WORKER = `
until wget -T 1 -qO- "http://$PS_HOSTS/"; do sleep 0.2; done
if [ "$TRAININGJOB_REPLICA_INDEX/$TRAININGJOB_REPLICA_RESTARTCOUNT" = 1/0 ]; then exit 137; fi
mkdir /www && echo "$TRAININGJOB_SERVICE life $TRAININGJOB_REPLICA_RESTARTCOUNT" > /www/index.html
httpd -p "$TRAININGJOB_PORTS" -h /www
until wget -T 1 -qO- "http://$PS_HOSTS/done"; do sleep 0.2; done`;

describeOnRealNode("an AITrainingJob on the real node", () => {
  const running = (count: number, script: string) =>
    replicas(count)
      .container({ image: IMAGES.busybox, command: ["bash", "-c", script] })
      .pod({ terminationGracePeriodSeconds: 1 });

  test("a parameter server and two workers find each other, survive an exit 137, and succeed", async () => {
    const job = await submit(
      cluster,
      aiJob()
        .role("PS", running(1, SERVER))
        .role("Worker", running(2, WORKER).restarts("ExitCode", "Pod").with({ restartLimit: 1 }))
        .with({ restartingExitCode: "137, 128", completePolicy: "Any", cleanPodPolicy: "None" }),
    );
    const { status } = await job.until((latest) => latest.status?.endTime);
    expect(status).toMatchObject({ phase: "Succeed", RestartCount: { PS: 0, Worker: 1 } });
    const heard = await cluster.sandbox.podLog(job.pod("ps-0"));
    expect(heard).toContain(`job-worker-0.${job.namespace} life 0`);
    expect(heard).toContain(`job-worker-1.${job.namespace} life 1`);
    expect(await cluster.sandbox.podLog(job.pod("worker-1"))).toContain(`job-ps-0.${job.namespace}`);
    expect((await cluster.get(Pod, job.pod("worker-1")))?.status?.phase).toBe("Succeeded");
  });
});
