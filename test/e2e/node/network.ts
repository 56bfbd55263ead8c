import { Pod } from "@remuda/core/resources";
import { IMAGES } from "@remuda/sandbox";
import { expect, test } from "vitest";
import { describeOnRealNode } from "../../support/cluster.ts";
import { cluster } from "./cluster.ts";

describeOnRealNode("the real node", () => {
  test("runs pods that find each other through DNS and a Service", async () => {
    const namespace = await cluster.namespace();
    await cluster.sandbox.apply(
      `
apiVersion: v1
kind: Pod
metadata: {name: server, labels: {app: server}}
spec:
  containers: [{name: main, image: "${IMAGES.ray}", command: [python, -m, http.server, "8000", --directory, /]}]
---
apiVersion: v1
kind: Service
metadata: {name: server}
spec: {selector: {app: server}, ports: [{port: 80, targetPort: 8000}]}
---
apiVersion: v1
kind: Pod
metadata: {name: client}
spec:
  restartPolicy: Never
  containers: [{name: main, image: "${IMAGES.busybox}", command: [sh, -c, "until wget -T 1 -qO- http://server/etc/passwd; do sleep 1; done"]}]
`,
      namespace,
    );
    await cluster.until(Pod, { namespace, name: "client" }, (pod) => pod.status?.phase === "Succeeded");
    expect(await cluster.sandbox.podLog({ namespace, name: "client" })).toContain("root:x:0");
    expect(
      await cluster.kube.transport.text({
        method: "GET",
        path: `/api/v1/namespaces/${namespace}/services/server:80/proxy/etc/passwd`,
      }),
    ).toContain("root:x:0");
  });
});
