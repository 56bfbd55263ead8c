import { once } from "node:events";
import { connect, createServer, type ServerHttp2Stream } from "node:http2";
import { connect as dial } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { Node, Pod } from "@remuda/core/resources";
import type { Sandbox } from "@remuda/sandbox";
import { hamiNode } from "./gpu.ts";

// The device plugin API needs only strings and messages of protobuf, which are both a tag, a length and bytes.

function field(number: number, ...parts: (string | Buffer)[]) {
  const bytes = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const length = bytes.length < 128 ? [bytes.length] : [(bytes.length & 127) | 128, bytes.length >> 7];
  return Buffer.concat([Buffer.from([(number << 3) | 2, ...length]), bytes]);
}

function fieldsOf(message: Buffer) {
  const fields: Buffer[] = [];
  for (let at = 0; at < message.length; ) {
    const long = message[at + 1]! >= 128;
    const length = long ? (message[at + 1]! & 127) | (message[at + 2]! << 7) : message[at + 1]!;
    at += long ? 3 : 2;
    fields.push(message.subarray(at, (at += length)));
  }
  return fields;
}

function frame(...fields: Buffer[]) {
  const framed = Buffer.concat([Buffer.alloc(5), ...fields]);
  framed.writeUInt32BE(framed.length - 5, 1);
  return framed;
}

const GRPC = { "content-type": "application/grpc" };
const TO_ALLOCATE = "hami.io/vgpu-devices-to-allocate";
const LOCK = "hami.io/mutex.lock";

/**
 * A stand-in for HAMi's device plugin on the real kubelet. Like the real one it is not told which pod a call is for,
 * and serves whichever the node's lock names. There are no cards, so it only sets a container's environment.
 */
export async function runHamiPlugin({ kube, node, workspace }: Sandbox, cards: number) {
  const [nodes, pods] = [kube.client(Node), kube.client(Pod)];

  async function allocate(count: number) {
    const [, namespace, name] = (await nodes.get(node))?.metadata.annotations?.[LOCK]?.split(",") ?? [];
    const pod = name ? await pods.get({ namespace, name }) : undefined;
    const entries = pod?.metadata.annotations?.[TO_ALLOCATE]?.split(";") ?? [];
    const next = entries.findIndex(Boolean);
    const given = (entries[next] ?? "")
      .split(":")
      .filter(Boolean)
      .map((card) => card.split(","));
    if (!pod || given.length !== count)
      throw new Error(`the kubelet wants ${count} cards, and pod ${name} has ${given.length}`);

    const left = entries.with(next, "");
    const done = !left.some(Boolean);
    const annotations = { [TO_ALLOCATE]: left.join(";"), "hami.io/bind-phase": done ? "success" : "allocating" };
    await pods.patch(pod.metadata, { metadata: { annotations } });
    if (done) await nodes.patch(node, { metadata: { annotations: { [LOCK]: null } } });
    return [
      ["NVIDIA_VISIBLE_DEVICES", given.map(([uuid]) => uuid).join(",")],
      ["CUDA_DEVICE_SM_LIMIT", given[0]![3]!],
      ...given.map(([, , memory], i) => [`CUDA_DEVICE_MEMORY_LIMIT_${i}`, `${memory}m`]),
    ];
  }

  async function serve(stream: ServerHttp2Stream, method: string) {
    const request = (await buffer(stream.iterator({ destroyOnReturn: false }))).subarray(5);
    let trailers: Record<string, string> = { "grpc-status": "0" };
    stream.respond({ ":status": 200, ...GRPC }, { waitForTrailers: true });
    stream.on("wantTrailers", () => stream.sendTrailers(trailers));
    if (method.endsWith("/ListAndWatch")) {
      stream.write(
        frame(
          ...Array.from({ length: 10 * cards }, (_, slot) => field(1, field(1, `slot-${slot}`), field(2, "Healthy"))),
        ),
      );
      return;
    }
    try {
      const answers = [];
      for (const container of method.endsWith("/Allocate") ? fieldsOf(request) : []) {
        const environment = await allocate(fieldsOf(container).length);
        answers.push(field(1, ...environment.map(([key, value]) => field(1, field(1, key!), field(2, value!)))));
      }
      stream.end(frame(...answers));
    } catch (error) {
      trailers = { "grpc-status": "2", "grpc-message": String(error) };
      stream.end();
    }
  }

  const folder = join(node.kubeletFolder, "device-plugins");
  const server = createServer().on(
    "stream",
    (stream, headers) =>
      void serve(
        stream.on("error", () => undefined),
        headers[":path"] ?? "",
      ),
  );
  server.on("session", (session) => workspace.defer(() => session.destroy()));
  await once(server.listen(join(folder, "hami.sock")), "listening");
  workspace.defer(() => server.close());

  const kubelet = connect("http://kubelet", { createConnection: () => dial(join(folder, "kubelet.sock")) });
  const call = kubelet.request({
    ":method": "POST",
    ":path": "/v1beta1.Registration/Register",
    te: "trailers",
    ...GRPC,
  });
  await buffer(call.end(frame(field(1, "v1beta1"), field(2, "hami.sock"), field(3, "nvidia.com/gpu"))));
  kubelet.close();
  await nodes.patch(node, { metadata: { annotations: hamiNode(node.name, cards).annotations } });
}
