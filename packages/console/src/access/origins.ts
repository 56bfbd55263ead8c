import type { IncomingHttpHeaders } from "node:http";

const LOOPBACK = /^(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?$/;

/**
 * Why a request is not from the console's own pages, if it is not. The Host check stops a site that points its own name
 * at loopback. Any port will do there, since a tunnel may change it. `url` is the console's public origin.
 */
export function whyForeign({ host = "", origin }: IncomingHttpHeaders, url: URL | undefined): string | undefined {
  if (host !== url?.host && !LOOPBACK.test(host)) return `Host: the console is not served as ${host}`;
  const isOwn = origin === url?.origin || (LOOPBACK.test(host) && origin === `http://${host}`);
  return origin === undefined || isOwn ? undefined : `Origin: a page of ${origin} may not use the console`;
}
