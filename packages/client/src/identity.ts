import type { IncomingMessage } from "node:http";
import { Kube, type Request, Transport } from "@remuda/core/kube";
import type { Kind } from "@remuda/core/resources";
import { z } from "zod";

const review = z.object({ status: z.object({ userInfo: z.object({ username: z.string() }) }) });

/** The name by which the API server knows the user. Every authenticated user may ask. */
export async function whoAmI({ transport }: Kube): Promise<string> {
  const body = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" };
  const path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
  return review.parse(await transport.json({ method: "POST", path, body })).status.userInfo.username;
}

const accessReview = z.object({ status: z.object({ allowed: z.boolean() }) });

/** As `kubectl auth can-i`. With no namespace, it asks about all of them. */
export async function canI(
  { transport }: Kube,
  verb: string,
  kind: Kind,
  namespace?: string,
  subresource?: string,
): Promise<boolean> {
  const spec = { resourceAttributes: { verb, group: kind.group, resource: kind.plural, subresource, namespace } };
  const body = { apiVersion: "authorization.k8s.io/v1", kind: "SelfSubjectAccessReview", spec };
  const path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
  return accessReview.parse(await transport.json({ method: "POST", path, body })).status.allowed;
}

/** The same server, with this bearer token. A client certificate in the kubeconfig would still outrank it. */
export function withToken({ transport }: Kube, token: string): Kube {
  return new Kube(new WithHeaders(transport, { headers: { Authorization: `Bearer ${token}` } }));
}

/** The same server, as `kubectl --as` and `--as-group` reach it. */
export function impersonating({ transport }: Kube, user: string, groups: string[]): Kube {
  return new Kube(
    new WithHeaders(transport, {
      headers: { "Impersonate-User": user },
      repeatedHeaders: { "Impersonate-Group": groups },
    }),
  );
}

class WithHeaders extends Transport {
  constructor(
    private readonly inner: Transport,
    private readonly added: Pick<Request, "headers" | "repeatedHeaders">,
  ) {
    super(inner.credentials, inner.options);
  }

  override with(options: Partial<Transport["options"]>): Transport {
    return new WithHeaders(this.inner.with(options), this.added);
  }

  override send(request: Request): Promise<IncomingMessage> {
    return this.inner.send({ ...request, ...this.added, headers: { ...request.headers, ...this.added.headers } });
  }
}
