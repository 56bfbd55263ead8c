import { expect, test } from "vitest";
import { proxyFromEnvironment } from "./proxy.ts";

const PROXY = "http://proxy.test:3128";

test.for<[server: string, noProxy: string, proxied: boolean]>([
  ["https://api.corp.test", "", true],
  ["https://localhost:6443", "", false],
  ["https://127.0.0.2:6443", "", false],
  ["https://[::1]:6443", "", false],
  ["https://api.corp.test", "*", false],
  ["https://api.corp.test", "other.test, CORP.test", false],
  ["https://notcorp.test", "corp.test", true],
  ["https://corp.test", ".corp.test", true],
  ["https://api.corp.test", "*.corp.test", false],
  ["https://api.corp.test", "corp.test:443", false],
  ["https://api.corp.test:6443", "corp.test:443", true],
  ["https://10.1.2.3", "10.0.0.0/8", false],
  ["https://11.1.2.3", "10.0.0.0/8,11.0.0.0/99,11.0.0.0/", true],
  ["https://10.1.2.3:6443", "10.1.2.3:6443", false],
  ["https://[fd00::1]", "fd00::/8", false],
  ["http://api.corp.test", "", false],
])("%s with NO_PROXY=%s goes through HTTPS_PROXY: %s", ([server, NO_PROXY, proxied]) => {
  expect(proxyFromEnvironment(new URL(server), { HTTPS_PROXY: PROXY, NO_PROXY })).toBe(proxied ? PROXY : undefined);
});

test("the variable may be in lower case, and name no scheme", () => {
  expect(proxyFromEnvironment(new URL("https://api.test"), { https_proxy: "proxy.test:3128" })).toBe(PROXY);
});
