import { BlockList, isIP } from "node:net";

const NEVER_PROXIED = ["127.0.0.0/8", "::1"];

/** The proxy that the environment names for a server, by the rules of Go's `http.ProxyFromEnvironment`. */
export function proxyFromEnvironment(server: URL, environment: NodeJS.ProcessEnv): string | undefined {
  const variable = (name: string): string => environment[name] || environment[name.toLowerCase()] || "";
  const isTls = server.protocol === "https:";
  const proxy = variable(isTls ? "HTTPS_PROXY" : "HTTP_PROXY");
  const host = server.hostname.replace(/^\[|\]$/g, "");
  if (!proxy || host === "localhost") return undefined;

  const port = server.port || (isTls ? "443" : "80");
  const exceptions = [...NEVER_PROXIED, ...variable("NO_PROXY").toLowerCase().split(",")];
  if (exceptions.some((entry) => covers(entry.trim(), host, port))) return undefined;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}

function covers(entry: string, host: string, port: string): boolean {
  if (entry === "*") return true;
  const withPort = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(entry);
  if (withPort && withPort[3] !== port) return false;
  const name = withPort?.[1] ?? withPort?.[2] ?? entry;
  if (isIP(host)) return holdsAddress(name, host);
  // With a leading dot it covers only subdomains.
  const domain = name.replace(/^\*\./, ".");
  return domain.startsWith(".") ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

function holdsAddress(range: string, address: string): boolean {
  const [network = "", prefix] = range.split("/");
  const [family, allBits] = isIP(address) === 6 ? (["ipv6", 128] as const) : (["ipv4", 32] as const);
  const bits = prefix === undefined ? allBits : Number(/^\d+$/.exec(prefix)?.[0]);
  if (isIP(network) !== isIP(address) || !(bits <= allBits)) return false;
  const subnet = new BlockList();
  subnet.addSubnet(network, bits, family);
  return subnet.check(address, family);
}
