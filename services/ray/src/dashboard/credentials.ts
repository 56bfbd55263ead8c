import type { Kube } from "@remuda/core/kube";
import { type EnvVar, keyOf, type RayCluster, Secret } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { LRUCache } from "lru-cache";
import { z } from "zod";

const fromSecret = z.object({ secretKeyRef: z.object({ name: z.string(), key: z.string() }) });
const REMEMBER_MS = 60_000;

/** Reads the token that a cluster's own pods are given. */
@injectable()
export class Credentials {
  private readonly secrets = new LRUCache<string, Secret>({ max: 10_000, ttl: REMEMBER_MS });

  constructor(@inject(tokens.kube) private readonly kube: Kube) {}

  async tokenOf({ metadata }: RayCluster, variable: EnvVar | undefined): Promise<string | undefined> {
    const source = fromSecret.safeParse(variable?.valueFrom).data?.secretKeyRef;
    if (!source) return variable?.value;

    const ref = { namespace: metadata.namespace, name: source.name };
    const key = `${metadata.uid}/${keyOf(ref)}`;
    const secret = this.secrets.get(key) ?? (await this.kube.client(Secret).get(ref));
    const encoded = secret?.data?.[source.key];
    if (encoded === undefined) throw new Error(`Secret ${source.name} has no key ${source.key}`);
    this.secrets.set(key, secret, { noUpdateTTL: true });
    return Buffer.from(encoded, "base64").toString().trim();
  }
}
