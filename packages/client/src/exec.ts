import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import type { Readable, Writable } from "node:stream";
import { type Kube, readAll, toApiError } from "@remuda/core/kube";
import { Pod, parseJson } from "@remuda/core/resources";
import WebSocket from "ws";
import { z } from "zod";
import { DRIVER, isRank, listPods, type Replica, replicasOf } from "./logs/pods.ts";
import { summaryOf } from "./workloads/summary.ts";
import type { Target } from "./workloads/target.ts";

/** The running replica of that rank, or the lowest. */
export async function runningReplica(kube: Kube, target: Target, rank: string | undefined): Promise<Replica> {
  const [workload] = target.workloads;
  if (!workload || target.sweep)
    throw new Error(`${target.label} is several jobs; name one, such as ${workload?.metadata.name}`);
  const running = replicasOf(workload, await listPods(kube, target)).filter(({ pod, container }) =>
    pod.status?.containerStatuses?.some(
      ({ name, state }) => name === container && state?.running && !pod.metadata.deletionTimestamp,
    ),
  );
  const replica = running.find((each) => (rank ? isRank(each, rank) : each.name !== DRIVER));
  if (replica) return replica;
  if (!rank || running.length === 0)
    throw new Error(`${target.label} is ${summaryOf(workload).state}, and has no running pod`);
  throw new Error(
    `--rank: no rank ${rank} of ${target.label} is running; there are ${running
      .slice(0, 10)
      .map(({ name }) => name)
      .join(", ")}`,
  );
}

export interface ExecStreams {
  stdin: Readable;
  stdout: Writable;
  stderr: Writable;
  /** Asks for a terminal in the container. It is called with the means to set that terminal's size. */
  terminal?: ((resize: (columns: number, rows: number) => void) => void) | undefined;
}

/** The first byte of each message in Kubernetes' remote command protocol. Version 5 added `close`. */
const CHANNEL = { stdin: 0, stdout: 1, stderr: 2, status: 3, resize: 4, close: 255 };
const [V5, V4] = ["v5.channel.k8s.io", "v4.channel.k8s.io"];
const PING_MS = 30_000;

const status = z.object({
  status: z.string(),
  message: z.string().optional(),
  details: z.object({ causes: z.array(z.object({ reason: z.string().optional(), message: z.string() })) }).optional(),
});

/** Runs a command in a replica's container, and gives its exit code. */
export async function exec(
  kube: Kube,
  replica: Replica,
  command: readonly string[],
  streams: ExecStreams,
): Promise<number> {
  const { stdin, stdout, stderr, terminal } = streams;
  const socket = await openSocket(kube, replica, command, Boolean(terminal));
  const send = (channel: number, data: Buffer, sent?: () => void): void =>
    socket.send(Buffer.concat([Buffer.of(channel), data]), sent);
  const sendInput = (data: Buffer): void => {
    stdin.pause();
    send(CHANNEL.stdin, data, () => stdin.resume());
  };
  let result = "";
  let ping: NodeJS.Timeout | undefined;

  socket.on("message", (message: Buffer) => {
    const [channel, data] = [message[0], message.subarray(1)];
    if (channel === CHANNEL.status) result += data.toString();
    const output = channel === CHANNEL.stdout ? stdout : channel === CHANNEL.stderr ? stderr : undefined;
    if (!output || output.write(data) || socket.isPaused) return;
    socket.pause();
    output.once("drain", () => socket.resume());
  });
  socket.on("open", () => {
    ping = setInterval(() => socket.ping(), PING_MS);
    terminal?.((Width, Height) => send(CHANNEL.resize, Buffer.from(JSON.stringify({ Width, Height }))));
    stdin
      .on("data", sendInput)
      .once("end", () => socket.protocol === V5 && send(CHANNEL.close, Buffer.of(CHANNEL.stdin)));
  });
  socket.on("unexpected-response", (_, response: IncomingMessage) => {
    void readAll(response).then(
      (text) => socket.emit("error", toApiError(text, response.statusCode ?? 0)),
      (error: unknown) => socket.emit("error", error),
    );
  });
  try {
    await once(socket, "close");
  } finally {
    clearInterval(ping);
    stdin.off("data", sendInput);
  }
  return exitCodeOf(result);
}

async function openSocket(
  kube: Kube,
  { pod, container }: Replica,
  command: readonly string[],
  tty: boolean,
): Promise<WebSocket> {
  const { credentials } = kube.transport;
  const url = new URL(credentials.server);
  url.pathname = `${url.pathname.replace(/\/$/, "")}${kube.client(Pod).path(pod.metadata)}/exec`;
  const streams = { stdin: "true", stdout: "true", stderr: String(!tty), tty: String(tty) };
  url.search = new URLSearchParams({ container, ...streams }).toString();
  for (const word of command) url.searchParams.append("command", word);
  const { agent, headers, repeatedHeaders } = await credentials.connection();
  return new WebSocket(url, [V5, V4], { agent, headers: { ...headers, ...repeatedHeaders } });
}

function exitCodeOf(text: string): number {
  const result = parseJson(status, text);
  if (result?.status === "Success") return 0;
  const code = result?.details?.causes.find(({ reason }) => reason === "ExitCode")?.message;
  if (code === undefined) throw new Error(result?.message ?? "the connection was cut before the command ended");
  return Number(code);
}
