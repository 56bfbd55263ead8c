import { once } from "node:events";
import { createServer, type RequestListener, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { Credentials, Fenced, Kube, Transport } from "@remuda/core/kube";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { pod, settingsOf } from "../ray.fixture.ts";
import { Route } from "./route.ts";

async function listening(listener: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  return z.object({ port: z.number() }).parse(server.address()).port;
}

const echo: RequestListener = (request, response) => {
  void text(request).then((body) =>
    response.end(`${request.headers.host} ${request.url} ${String(request.headers.token)} ${body}`),
  );
};
const head = pod("head", {}, { podIP: "127.0.0.1" });
const CALL = { method: "PUT", path: "/api", headers: { token: "t" }, body: { a: 1 }, timeoutMs: 5000 } as const;

/** The direct routes never touch the API server, so its client is never connected. */
function route(name: string, fence = () => undefined) {
  const kube = new Kube(new Transport(Object.create(Credentials.prototype), { name: "test" }));
  return new Route(kube, fence, settingsOf({ RAY_DASHBOARD_ROUTE: name }));
}

test.for([
  ["service", "localhost"],
  ["pod", "127.0.0.1"],
] as const)("the %s route calls %s", async ([name, host]) => {
  const port = await listening(echo);
  const answer = await route(name).send({ pod: head, port, host: "localhost" }, CALL);
  expect(answer).toEqual({ code: 200, text: `${host}:${port} /api t {"a":1}` });
});

test("a process that has lost the lease changes nothing in Ray", async () => {
  const fenced = route("pod", () => {
    throw new Fenced("not the leader");
  });
  await expect(fenced.send({ pod: head, port: await listening(echo) }, CALL)).rejects.toThrow(Fenced);
});

test.for<[string, RequestListener, string]>([
  ["never comes", () => undefined, "no answer in 300 ms"],
  ["never ends", (_, response) => void response.write("{"), "could not be read"],
])("an answer that %s is an error", async ([, listener, words]) => {
  const port = await listening(listener);
  await expect(route("pod").send({ pod: head, port }, { ...CALL, timeoutMs: 300 })).rejects.toThrow(words);
});

test("long answers are read whole and one at a time, and a short one does not wait for them", async () => {
  const long = "x".repeat(1024 * 1024);
  const unfinished: ServerResponse[] = [];
  const dropped = new Set<string | undefined>();
  let asked = 0;
  const port = await listening(({ url }, response) => {
    if (url === "/short") return void response.end("short");
    response.write(long);
    // Each caller drops its first answer on seeing that it is long.
    if (!dropped.has(url)) return void dropped.add(url);
    unfinished.push(response);
    asked++;
  });
  const shared = route("pod");
  const get = (path: string) => shared.send({ pod: head, port }, { method: "GET", path, timeoutMs: 30_000 });
  const answers = Promise.all([get("/a"), get("/b"), get("/c")]);
  for (const turn of [1, 2, 3]) {
    await expect.poll(() => unfinished.length).toBe(1);
    expect((await get("/short")).text).toBe("short");
    expect(asked).toBe(turn);
    unfinished.pop()?.end();
  }
  expect((await answers).map((answer) => answer.text.length)).toEqual([long.length, long.length, long.length]);
});
