import { findProgram, onPath } from "@remuda/sandbox";
import type { Plane } from "./stage.ts";

export async function howToConnect({ workspace, kubeconfig, nats }: Plane, once: boolean): Promise<string> {
  const { url, user, password } = nats.access("integration");
  const kubectl = onPath("kubectl") ? "kubectl" : await findProgram("kubectl", workspace).catch(() => "kubectl");
  const remuda = onPath("remuda") ? "remuda" : `node ${process.argv[1]}`;
  return `
${once ? "Without --once it stays up, and another terminal reaches it like this:" : "In another terminal:"}

  export KUBECONFIG=${kubeconfig}
  export NATS_URL=${url} NATS_USER=${user} NATS_PASSWORD=${password}
  ${kubectl} get rayjobs,trainjobs -A
  ${remuda} run --no-folder -- python -c 'print("hello")'
  ${remuda} events -A --follow
  nats --inbox-prefix _INBOX.${user} subscribe 'remuda.events.v1.>'

The logs of every process are in ${workspace.path("logs")}.${once ? "" : " Ctrl-C stops it all and removes them."}
`;
}
