import "@remuda/core/service";
import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { pause } from "@remuda/core/kube";
import { Pod } from "@remuda/core/resources";
import { waitFor } from "@remuda/sandbox";
import { issue } from "../../services/gpu/src/controllers/webhook/certificate.ts";
import { TestCluster } from "./cluster.ts";

/** Somebody else's webhook on loopback. It answers each pod of one namespace with the JSON patch that `mutate` gives. */
export async function mutatePods(
  { sandbox }: TestCluster,
  namespace: string,
  mutate: (request: { dryRun: boolean }) => object[],
) {
  const pair = await issue("127.0.0.1", new Date());
  const server = createServer(pair, (incoming, outgoing) => {
    void json(incoming).then((review) => {
      const { request } = review as { request: { uid: string; dryRun: boolean } };
      const patch = btoa(JSON.stringify(mutate(request)));
      const response = { uid: request.uid, allowed: true, patchType: "JSONPatch", patch };
      outgoing.end(JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", response }));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  sandbox.workspace.defer(() => server.close().closeAllConnections());

  const webhook = {
    name: "theirs.test.remuda.dev",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    clientConfig: { url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`, caBundle: btoa(pair.cert) },
    rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"] }],
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
  };
  const type = { apiVersion: "admissionregistration.k8s.io/v1", kind: "MutatingWebhookConfiguration" };
  await sandbox.apply({ ...type, metadata: { name: namespace }, webhooks: [webhook] });

  const called = once(server, "request").then(() => true);
  const probe = { metadata: { namespace, name: "probe" }, spec: { containers: [{ name: "main", image: "none" }] } };
  await waitFor("the webhook to be called", async () => {
    await sandbox.kube.client(Pod).dryRun(probe);
    return Promise.race([called, pause(10)]);
  });
}
