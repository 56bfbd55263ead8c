import { expect, test } from "vitest";
import { whyForeign } from "./origins.ts";

const PUBLIC = new URL("https://remuda.example.com");

test.for<[string, string | undefined, URL | undefined, string | undefined]>([
  ["127.0.0.1:80", undefined, undefined, undefined],
  ["localhost:9000", "http://localhost:9000", undefined, undefined],
  ["localhost:9000", "http://localhost:9001", undefined, "Origin"],
  ["localhost:9000", "null", undefined, "Origin"],
  ["localhost.example.com", undefined, undefined, "Host"],
  ["abc.localhost:9000", undefined, undefined, "Host"],
  ["", undefined, undefined, "Host"],
  ["remuda.example.com", "https://remuda.example.com", PUBLIC, undefined],
  ["remuda.example.com", "http://remuda.example.com", PUBLIC, "Origin"],
  ["remuda.example.com", "https://ray.example.com", PUBLIC, "Origin"],
  ["127.0.0.1:8080", "https://remuda.example.com", PUBLIC, undefined],
])("Host %j with Origin %s, served at %s, is refused for: %s", ([host, origin, url, header]) =>
  expect(whyForeign({ host, origin }, url)?.split(":")[0]).toBe(header),
);
