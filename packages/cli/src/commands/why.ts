import { countStates, explain, findAnyTarget, gather, STATES, summaryOf, type Target } from "@remuda/client";
import type { KubeObject } from "@remuda/core/resources";
import { note, type Output, print } from "../output/print.ts";
import { estimated } from "../output/start.ts";
import type { Session } from "../session.ts";
import { render } from "../why/render.ts";

export async function why(session: Session, name: string, options: Output): Promise<void> {
  const workload = worstOf(await session.target(name, findAnyTarget));
  const bus = session.natsUrl ? () => session.bus() : undefined;
  const explanation = explain(workload, await gather({ kube: session.kube, bus, notify: note }, workload));
  const [own] = await estimated(session, workload.metadata.namespace, [explanation, ...explanation.children]);
  explanation.start = own?.start;
  print(options, explanation, () => render(explanation, options.output === "wide"));
}

/** Of a sweep, the first job that failed, or else the first that has yet to run. */
function worstOf({ label, sweep, workloads }: Target): KubeObject {
  const order = ["Failed", "Pending", "Queued", ...STATES];
  const rank = (each: KubeObject): number => order.indexOf(summaryOf(each).state);
  if (sweep) note(`${label} has ${countStates(workloads.map(summaryOf))}. Of these:`);
  return workloads.reduce((worst, each) => (rank(each) < rank(worst) ? each : worst));
}
