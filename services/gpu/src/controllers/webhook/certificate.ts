import { KeyObject, webcrypto, X509Certificate } from "node:crypto";
import { isIP } from "node:net";

const DAY_MS = 86_400_000;
const LIFETIME_MS = 3650 * DAY_MS;
const RENEW_BEFORE_MS = 90 * DAY_MS;

/** Whether a certificate will serve `host` for a good while yet. */
export function isGood(pem: string, host: string, now: Date): boolean {
  try {
    const certificate = new X509Certificate(pem);
    const named = isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host);
    return named !== undefined && Date.parse(certificate.validTo) - now.getTime() > RENEW_BEFORE_MS;
  } catch {
    return false;
  }
}

/** A self-signed certificate and its key. */
export async function issue(host: string, now: Date): Promise<{ cert: string; key: string }> {
  // It is needed once in years, so it stays out of memory until then.
  const { SubjectAlternativeNameExtension, X509CertificateGenerator } = await import("@peculiar/x509");
  const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
  const keys = await webcrypto.subtle.generateKey(algorithm, true, ["sign", "verify"]);
  const certificate = await X509CertificateGenerator.createSelfSigned({
    name: "CN=remuda-gpu",
    notBefore: new Date(now.getTime() - DAY_MS),
    notAfter: new Date(now.getTime() + LIFETIME_MS),
    signingAlgorithm: algorithm,
    keys,
    extensions: [new SubjectAlternativeNameExtension([{ type: isIP(host) ? "ip" : "dns", value: host }])],
  });
  const key = KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" });
  return { cert: `${certificate.toString("pem")}\n`, key: key.toString() };
}
