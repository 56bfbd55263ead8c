import { readFileSync } from "node:fs";
import ignore from "ignore";

/** In `.gitignore`'s syntax. */
const NAMES = `
  .env .env.* *.env .envrc !.env.example !.env.sample !.env.template
  .ssh/ .aws/ .azure/ .kube/ .gnupg/ **/.docker/config.json **/.config/gcloud/ **/huggingface/token
  .netrc _netrc .npmrc .pypirc .pgpass .git-credentials .s3cfg .boto rclone.conf
  id_rsa id_dsa id_ecdsa id_ed25519 *.key *.p12 *.pfx *.jks *.keytab
  kubeconfig *.kubeconfig kaggle.json credentials !credentials/ credentials.json secrets.toml secrets.y*ml`;
const NAMED = ignore({ allowRelativePaths: true }).add(NAMES.trim().split(/\s+/));

/** A private key with its body, as in a PEM file or a service account's JSON, and the keys of a kubeconfig or of AWS. */
const CONTENTS = [
  /-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\s|\\n)+[A-Za-z0-9+/]{40}/,
  /^\s*client-key-data: \S{40}/m,
  /^aws_secret_access_key *= *[A-Za-z0-9+/]{40}\s*$/im,
];

/** No file of keys is larger, and reading everything twice would slow every run. */
const MOST_SEARCHED_BYTES = 64 * 1024;

/** `path` is relative to the folder that is sent. That of a folder ends with a slash. */
export function isNamedLikeCredentials(path: string): boolean {
  return NAMED.ignores(path);
}

export function holdsCredentials(file: string, bytes: number): boolean {
  if (bytes > MOST_SEARCHED_BYTES) return false;
  const content = readFileSync(file, "latin1");
  return CONTENTS.some((pattern) => pattern.test(content));
}
