import { generateKeyPairSync } from "node:crypto";

const CURVE = "nistp521";
const TYPE = `ecdsa-sha2-${CURVE}`;
const UNCOMPRESSED_POINT = Buffer.from([4]);

/** A new ECDSA P-521 pair: the private key as PEM, and the public key as a line of `authorized_keys` (RFC 5656). */
export function generateSshKey(): { privateKey: string; publicKey: string } {
  const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-521" });
  const { x = "", y = "" } = publicKey.export({ format: "jwk" });
  const point = Buffer.concat([UNCOMPRESSED_POINT, Buffer.from(x, "base64url"), Buffer.from(y, "base64url")]);
  const blob = Buffer.concat([Buffer.from(TYPE), Buffer.from(CURVE), point].flatMap(withLength));
  return {
    privateKey: privateKey.export({ type: "sec1", format: "pem" }).toString(),
    publicKey: `${TYPE} ${blob.toString("base64")}\n`,
  };
}

function withLength(field: Buffer): Buffer[] {
  const length = Buffer.alloc(4);
  length.writeUInt32BE(field.length);
  return [length, field];
}
