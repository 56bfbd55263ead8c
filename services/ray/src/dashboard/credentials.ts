import type { Kube } from "@remuda/core/kube";
import { type EnvVar, keyOf, Secret } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { z } from "zod";

const fromSecret = z.object({ secretKeyRef: z.object({ name: z.string(), key: z.string() }) });
const REMEMBER_MS = 60_000;

/** Reads the token that a cluster's own pods are given. */
@injectable()
export class Credentials {
  private readonly secrets = new Map<string, { data: Secret["data"]; until: number }>();

  constructor(@inject(tokens.kube) private readonly kube: Kube) {}

  async tokenOf(
    namespace: string | undefined,
    owner: string,
    variable: EnvVar | undefined,
  ): Promise<string | undefined> {
    const source = fromSecret.safeParse(variable?.valueFrom).data?.secretKeyRef;
    if (!source) return variable?.value;

    const now = performance.now();
    for (const [key, { until }] of this.secrets) {
      if (until > now) break;
      this.secrets.delete(key);
    }
    const ref = { namespace, name: source.name };
    const key = `${owner}/${keyOf(ref)}`;
    const data = this.secrets.get(key)?.data ?? (await this.kube.client(Secret).get(ref))?.data;
    const encoded = data?.[source.key];
    if (encoded === undefined) throw new Error(`Secret ${source.name} has no key ${source.key}`);
    if (!this.secrets.has(key)) this.secrets.set(key, { data, until: now + REMEMBER_MS });
    return Buffer.from(encoded, "base64").toString().trim();
  }
}
