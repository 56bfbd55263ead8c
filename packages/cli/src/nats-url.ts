import { unescape } from "node:querystring";

export interface NatsAddress {
  /** The servers, with no credentials, so it is safe to print. */
  url: string;
  user: string | undefined;
  password: string | undefined;
}

/** As in `nats://user:password@host`. The password runs to the last `@` before the next server's scheme. */
const CREDENTIALS = /(^|\/\/)([^:/@,]+):(?!\/\/)((?:(?!,\s*\w+:\/\/).)*)@/gs;

/** Takes the credentials out of a list of servers. The first that are given count, and may be percent-encoded. */
export function readNatsUrl(text: string): NatsAddress {
  const [[, , user, password] = []] = text.matchAll(CREDENTIALS);
  return {
    url: text.replaceAll(CREDENTIALS, "$1"),
    user: user && unescape(user),
    password: password && unescape(password),
  };
}
