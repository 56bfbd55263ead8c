import { cpSync, rmSync } from "node:fs";
import type { Sandbox } from "@remuda/sandbox";

/**
 * Copies etcd's data, and gives the function that puts that copy back. As Kubernetes' manual asks, the rest of the
 * control plane is restarted each time.
 */
export async function backUpEtcd({ workspace, plane }: Sandbox) {
  const [data, copy] = [workspace.path("etcd"), workspace.path("backup")];
  async function replace(to: string, from: string) {
    await Promise.all([plane.apiServer, ...plane.controllers].map((daemon) => daemon.kill()));
    await plane.etcd.stop();
    rmSync(to, { recursive: true, force: true });
    cpSync(from, to, { recursive: true });
    plane.etcd.start();
    plane.apiServer.start();
    await plane.ready();
    for (const daemon of plane.controllers) daemon.start();
  }
  await replace(copy, data);
  return () => replace(data, copy);
}
