import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect, createServer } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { rayCluster, settingsOf } from "../ray.fixture.ts";
import { newAuthority } from "./authority.ts";
import { type DesiredGroup, desiredCluster } from "./desired.ts";

const cluster = rayCluster()
  .workers("cpu", 1)
  .autoscaled()
  .with({ tlsOptions: { enabled: true } });
const { head, workers } = desiredCluster(cluster.stored(), settingsOf());

test("only the issuer sees the authority's key, and each of Ray's containers has the certificate", () => {
  const mounting = (volume: string) =>
    [head, ...workers].flatMap(({ final: { spec } }) =>
      [...(spec.initContainers ?? []), ...spec.containers].flatMap(({ name, volumeMounts }) =>
        volumeMounts?.some((mount) => mount.name === volume) ? name : [],
      ),
    );
  const issuer = "issue-tls-certificate";
  expect(mounting("ray-tls-ca")).toEqual([issuer, issuer]);
  expect(mounting("ray-tls")).toEqual([issuer, "ray", "autoscaler", issuer, "wait-gcs-ready", "ray"]);
});

test.skipIf(spawnSync("openssl", ["version"]).error)(
  "the certificates that two pods issue pass mutual TLS",
  async () => {
    const folder = mkdtempSync(join(tmpdir(), "remuda-tls-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    for (const [name, text] of Object.entries(await newAuthority(new Date()))) writeFileSync(join(folder, name), text);
    const issue = ({ name, final }: DesiredGroup, POD_IPS: string) => {
      const { command: [shell = "", ...flags] = [], args = [], env = [] } = final.spec.initContainers![0]!;
      const own = join(folder, name);
      mkdirSync(own);
      const given = Object.fromEntries(env.map((variable) => [variable.name, variable.value]));
      const variables = {
        ...given,
        PATH: process.env.PATH,
        POD_IPS,
        AUTHORITY_FOLDER: folder,
        CERTIFICATE_FOLDER: own,
      };
      execFileSync(shell, [...flags, ...args], { env: variables, stdio: "pipe" });
      const read = (file: string) => readFileSync(join(own, file));
      return { key: read("tls.key"), cert: read("tls.crt"), ca: read("ca.crt") };
    };

    const server = createServer({ ...issue(head, "10.0.0.1"), requestCert: true }).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const { port } = z.object({ port: z.number() }).parse(server.address());
    const servername = "cluster-head-svc.test.svc.cluster.local";
    const client = connect({ ...issue(workers[0]!, "10.0.0.2,fd00::2"), host: "127.0.0.1", port, servername });
    onTestFinished(() => void client.destroy());
    const [[accepted]] = await Promise.all([once(server, "secureConnection"), once(client, "secureConnect")]);
    expect([client.authorized, accepted.authorized]).toEqual([true, true]);
    expect(accepted.getPeerCertificate().subjectaltname).toContain(
      "IP Address:10.0.0.2, IP Address:FD00:0:0:0:0:0:0:2",
    );
  },
);
