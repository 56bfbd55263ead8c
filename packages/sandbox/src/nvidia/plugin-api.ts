// The part of the kubelet's device plugin API that the sandbox uses.
import { join } from "node:path";
import { promisify } from "node:util";
import {
  Client,
  credentials,
  type handleServerStreamingCall,
  type handleUnaryCall,
  type MethodDefinition,
  Server,
  ServerCredentials,
} from "@grpc/grpc-js";
import protobuf from "protobufjs";

export interface Allocation {
  envs: Record<string, string>;
  mounts?: { containerPath: string; hostPath: string; readOnly: boolean }[];
  devices?: { containerPath: string; hostPath: string; permissions: string }[];
}

export interface DevicePlugin {
  resourceName: string;
  /** All of them stay healthy. */
  deviceIds: readonly string[];
  /** What one container gets for the devices that the kubelet has picked. */
  allocate(deviceIds: string[]): Allocation | Promise<Allocation>;
}

const { root } = protobuf.parse(`
  syntax = "proto3";
  message Empty {}
  message Registration { string version = 1; string endpoint = 2; string resourceName = 3; }
  message Device { string id = 1; string health = 2; }
  message Devices { repeated Device devices = 1; }
  message Request { repeated string deviceIds = 1; }
  message Requests { repeated Request containers = 1; }
  message Mount { string containerPath = 1; string hostPath = 2; bool readOnly = 3; }
  message DeviceNode { string containerPath = 1; string hostPath = 2; string permissions = 3; }
  message Allocation { map<string, string> envs = 1; repeated Mount mounts = 2; repeated DeviceNode devices = 3; }
  message Allocations { repeated Allocation containers = 1; }
`);

function method(
  path: string,
  request: string,
  response: string,
  responseStream = false,
): MethodDefinition<object, object> {
  const encode = (type: string) => (message: object) => Buffer.from(root.lookupType(type).encode(message).finish());
  const decode = (type: string) => (bytes: Buffer) => root.lookupType(type).decode(bytes);
  return {
    path: `/v1beta1.${path}`,
    requestStream: false,
    responseStream,
    requestSerialize: encode(request),
    requestDeserialize: decode(request),
    responseSerialize: encode(response),
    responseDeserialize: decode(response),
  };
}

const SERVICE = {
  options: method("DevicePlugin/GetDevicePluginOptions", "Empty", "Empty"),
  list: method("DevicePlugin/ListAndWatch", "Empty", "Devices", true),
  allocate: method("DevicePlugin/Allocate", "Requests", "Allocations"),
};
const REGISTER = method("Registration/Register", "Registration", "Empty");
const ENDPOINT = "sandbox.sock";

/** Serves a plugin in the kubelet's `device-plugins` folder, and registers it. Returns the function that stops it. */
export async function serveDevicePlugin(folder: string, plugin: DevicePlugin): Promise<() => void> {
  const options: handleUnaryCall<object, object> = (_, answer) => answer(null, {});
  const list: handleServerStreamingCall<object, object> = (stream) =>
    void stream.write({ devices: plugin.deviceIds.map((id) => ({ id, health: "Healthy" })) });
  const allocate: handleUnaryCall<{ containers: { deviceIds: string[] }[] }, object> = ({ request }, answer) => {
    const allocations = request.containers.map(async ({ deviceIds }) => plugin.allocate(deviceIds));
    Promise.all(allocations).then((containers) => answer(null, { containers }), answer);
  };
  const server = new Server();
  server.addService(SERVICE, { options, list, allocate });
  await promisify(server.bindAsync.bind(server))(`unix:${join(folder, ENDPOINT)}`, ServerCredentials.createInsecure());

  const kubelet = new Client(`unix:${join(folder, "kubelet.sock")}`, credentials.createInsecure());
  const registration = { version: "v1beta1", endpoint: ENDPOINT, resourceName: plugin.resourceName };
  await new Promise<void>((resolve, reject) => {
    const { path, requestSerialize, responseDeserialize } = REGISTER;
    kubelet.makeUnaryRequest(path, requestSerialize, responseDeserialize, registration, (error) =>
      error ? reject(error) : resolve(),
    );
  });
  kubelet.close();
  return () => server.forceShutdown();
}
