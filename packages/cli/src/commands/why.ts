import { workloadKinds } from "@remuda/core/resources";
import { findKind, label, splitTarget } from "../kinds.ts";
import { type Output, print } from "../output/print.ts";
import type { Session } from "../session.ts";
import { explain } from "../why/explain.ts";
import { gather } from "../why/gather.ts";
import { render } from "../why/render.ts";

export async function why(session: Session, target: string, options: Output): Promise<void> {
  const [kindName, name] = splitTarget(target);
  if (!name) throw new Error(`"${target}" names no workload; write KIND/NAME, such as trainjob/llama`);
  const kind = findKind(kindName, workloadKinds);
  const { kube, namespace } = session;
  if (!namespace) throw new Error("a workload cannot be found by name across all namespaces; use -n");
  const workload = await kube.client(kind).get({ namespace, name });
  if (!workload) throw new Error(`${label(kind.kind, name)} not found in namespace ${namespace}`);

  const explanation = explain(workload, await gather(session, workload));
  print(options, explanation, () => render(explanation, options.output === "wide"));
}
