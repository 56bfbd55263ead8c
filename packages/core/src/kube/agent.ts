import http from "node:http";
import https from "node:https";
import { isIP } from "node:net";
import { type ConnectionOptions, checkServerIdentity, createSecureContext } from "node:tls";
import { HttpProxyAgent, HttpsProxyAgent } from "hpagent";
import { SocksProxyAgent } from "socks-proxy-agent";

/** A large buffer lets a busy watch arrive in few batches. */
const POOLING = { highWaterMark: 2 ** 20, keepAlive: true, maxFreeSockets: 256, timeout: 60_000 };

/** An agent that keeps its connections, and its tunnels through a proxy. The library's opens one for each request. */
export function pooledAgent(server: URL, proxy: URL | undefined, request: https.RequestOptions): http.Agent {
  const isTls = server.protocol === "https:";
  const options = { ...POOLING, ...(isTls && tlsOptions(request)) };
  if (!proxy) return isTls ? new https.Agent(options) : new http.Agent(options);
  // With `socks5`, kubectl leaves it to the proxy to look the server's name up.
  if (proxy.protocol.startsWith("socks"))
    return new SocksProxyAgent(proxy.href.replace(/^socks5:/, "socks5h:"), options);
  return isTls ? new HttpsProxyAgent({ ...options, proxy }) : new HttpProxyAgent({ ...options, proxy });
}

function tlsOptions({ ca, cert, key, servername, rejectUnauthorized = true }: https.RequestOptions): ConnectionOptions {
  // One context serves every socket: making one costs more than the handshake.
  const options: ConnectionOptions = { secureContext: createSecureContext({ ca, cert, key }), rejectUnauthorized };
  if (!servername) return options;
  if (!isIP(servername)) return { ...options, servername };
  // TLS cannot send an address as the server's name, but the certificate must still hold it.
  return { ...options, servername: "", checkServerIdentity: (_, peer) => checkServerIdentity(servername, peer) };
}
