// The process inside a real node's namespaces. It ends, and with it all in them, when any of the node's daemons does.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Daemon } from "./daemon.ts";
import {
  cniConfig,
  containerdConfig,
  containerdSocket,
  corefile,
  kubeletConfig,
  type NodePlan,
} from "./node/config.ts";
import { isolate } from "./node/isolate.ts";
import { NETWORK } from "./node/network.ts";
import { cardPlugin } from "./nvidia/plugin.ts";
import { serveDevicePlugin } from "./nvidia/plugin-api.ts";
import { run } from "./programs/shell.ts";
import { dial, relay, serveTunnels } from "./tunnel.ts";
import { writeFile } from "./workspace.ts";

const plan: NodePlan = JSON.parse(readFileSync(process.argv[2] ?? "", "utf8"));
const { folder, programs, kubeconfig, cache } = plan;

const write = (name: string, content: string | object): string => writeFile(join(folder, name), content);

function start(name: keyof typeof programs, ...args: string[]): Daemon {
  const daemon = new Daemon(name, `${plan.logPrefix}${name}.log`, {
    command: [programs[name], ...args],
    env: process.env,
  });
  void daemon.start().exited.then(() => {
    console.error(`${name} ended:\n${daemon.log().slice(-1500)}`);
    process.exit(1);
  });
  return daemon;
}

await isolate(plan);
await relay({ port: plan.apiPort, host: "0.0.0.0" }, () => dial({ path: plan.apiSocket }));
await serveTunnels(plan.egressSocket, (host, port) => dial({ host, port }));

write("cni/10-sandbox.conflist", cniConfig(plan));
const container: { mounts: object[]; process: { rlimits?: unknown } } = JSON.parse(
  await run([programs.ctr, "oci", "spec"]),
);
container.mounts.push({ destination: cache, source: cache, type: "bind", options: ["rbind", "ro"] });
delete container.process.rlimits;
write("container.json", container);
await start("containerd", `--config=${write("containerd.toml", containerdConfig(plan))}`).until("to listen", () =>
  existsSync(containerdSocket(folder)),
);

const identity = [`--kubeconfig=${kubeconfig}`, `--hostname-override=${plan.name}`];
const kubelet = start(
  "kubelet",
  ...identity,
  `--config=${write("kubelet.json", kubeletConfig(plan))}`,
  `--node-ip=${plan.address}`,
);
start(
  "kube-proxy",
  ...identity,
  `--cluster-cidr=${NETWORK.pods}`,
  "--iptables-min-sync-period=0s",
  "--oom-score-adj=0",
  "--conntrack-max-per-core=0",
  "--conntrack-tcp-timeout-established=0",
  "--conntrack-tcp-timeout-close-wait=0",
);
start("coredns", "-conf", write("Corefile", corefile(plan)));

if (plan.cards.length > 0) {
  const plugins = "/var/lib/kubelet/device-plugins";
  await kubelet.until("to listen for device plugins", () =>
    dial({ path: join(plugins, "kubelet.sock") }).then((socket) => socket.destroy()),
  );
  await serveDevicePlugin(plugins, cardPlugin(plan.cards));
}
