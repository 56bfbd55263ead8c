import { KeyObject, webcrypto } from "node:crypto";
import { type Child, createOnly } from "@remuda/core/apply";
import { type RayCluster, Secret } from "@remuda/core/resources";
import { injectable } from "@remuda/core/service";
import { LRUCache } from "lru-cache";
import { APP_LABELS, CLUSTER } from "../names.ts";
import { authoritySecretName } from "./tls.ts";

const DAY_MS = 86_400_000;

type SecretData = Record<"tls.crt" | "tls.key" | "ca.crt", string>;

export async function newAuthority(now: Date): Promise<SecretData> {
  // Few clusters need it, so it stays out of memory until one does.
  const x509 = await import("@peculiar/x509");
  const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
  const keys = await webcrypto.subtle.generateKey(algorithm, true, ["sign", "verify"]);
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: "CN=ray-ca",
    notBefore: new Date(now.getTime() - DAY_MS),
    notAfter: new Date(now.getTime() + 3650 * DAY_MS),
    signingAlgorithm: algorithm,
    keys,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  const pem = `${certificate.toString("pem")}\n`;
  const key = KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }).toString();
  return { "tls.crt": pem, "tls.key": key, "ca.crt": pem };
}

/** The Secret with the certificate authority of each cluster that has `tlsOptions`. */
@injectable()
export class Authorities {
  /** By cluster UID, what the Secret is made of if it turns out to be absent. */
  private readonly prepared = new LRUCache<string, SecretData>({ max: 10_000 });

  async of(cluster: RayCluster): Promise<Child[]> {
    if (!cluster.spec.tlsOptions?.enabled) return [];
    const { uid } = cluster.metadata;
    const stringData = this.prepared.get(uid) ?? (await newAuthority(new Date()));
    this.prepared.set(uid, stringData);
    const metadata = {
      name: authoritySecretName(cluster),
      labels: { [CLUSTER]: cluster.metadata.name, ...APP_LABELS },
    };
    return [
      createOnly(Secret, metadata, () => ({ metadata, type: "kubernetes.io/tls", stringData }), { shared: true }),
    ];
  }
}
