import { generateKeyPairSync } from "node:crypto";

/** The digits of ZeroMQ's Z85 (RFC 32). */
const Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";

/** Each four bytes are a number, written as five digits. */
export function toZ85(bytes: Buffer): string {
  const numbers = Array.from({ length: bytes.length / 4 }, (_, i) => bytes.readUInt32BE(4 * i));
  return numbers
    .flatMap((number) => [4, 3, 2, 1, 0].map((place) => Z85[Math.floor(number / 85 ** place) % 85]))
    .join("");
}

/** A new X25519 pair as a ZeroMQ certificate, with which a job's brokers know each other. */
export function generateCurveCertificate(name: string): string {
  const { x = "", d = "" } = generateKeyPairSync("x25519").privateKey.export({ format: "jwk" });
  const [publicKey, secretKey] = [x, d].map((key) => toZ85(Buffer.from(key, "base64url")));
  return `metadata
    name = "${name}"
curve
    public-key = "${publicKey}"
    secret-key = "${secretKey}"
`;
}
