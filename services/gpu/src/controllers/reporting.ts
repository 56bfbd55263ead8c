import type { Factory } from "@remuda/core/controller";
import { registerGauge } from "@remuda/core/controller";
import { answer, type Bus, gpuEstimates, gpuWhy, type StartEstimate } from "@remuda/core/events";
import { controllerOf, type GpuQueue, groupBy, keyOf, type Measured, timestamp } from "@remuda/core/resources";
import { inject, injectable, type Registry, tokens } from "@remuda/core/service";
import { estimateStarts } from "../scheduler/estimates/estimates.ts";
import { waitingInOrder } from "../scheduler/order/forecast.ts";
import { queueUsage } from "../scheduler/snapshot.ts";
import { why } from "../scheduler/why.ts";
import { Scheduler } from "./scheduler.ts";
import { Snapshots } from "./snapshots.ts";
import { Utilization } from "./utilization.ts";

/** As many as fit in one NATS message. */
const MOST_ESTIMATES = 2500;

const QUEUE_GAUGES: [name: string, help: string, read: (queue: GpuQueue) => number | undefined][] = [
  ["booked_cards", "Cards held by a queue's workloads.", ({ status }) => status?.used ?? 0],
  ["guaranteed_cards", "Cards guaranteed to a queue.", ({ spec }) => spec.guaranteed ?? 0],
  ["limit_cards", "The most cards that a queue may hold.", ({ spec }) => spec.limit],
  ["waiting_cards", "Cards that a queue's waiting workloads ask for.", ({ status }) => status?.waitingGpus ?? 0],
  ["waiting_claims", "Workloads that wait in a queue.", ({ status }) => status?.waiting ?? 0],
];

const WORKLOAD_GAUGES: [name: string, help: string, figure: keyof Measured][] = [
  ["utilization_percent", "The mean utilisation of a workload's cards.", "utilizationPercent"],
  ["memory_used_mib", "The memory in use on a workload's cards.", "memoryUsedMiB"],
];

/** What the service tells people and monitoring. Only the leader speaks, so that sums over replicas are right. */
@injectable()
export class Reporting {
  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.eventsBus) private readonly bus: Bus,
    @inject(tokens.metrics) private readonly registry: Registry,
    @inject(Scheduler) private readonly scheduler: Scheduler,
    @inject(Snapshots) private readonly snapshots: Snapshots,
    @inject(Utilization) private readonly utilization: Utilization,
  ) {}

  register(): void {
    const { factory, scheduler } = this;
    factory.whileActive("answering why", (signal) =>
      answer(this.bus, gpuWhy, signal, (ref) => {
        const claim = factory.gpu.gpuClaim.cache.get(ref);
        if (!claim) throw new Error(`there is no GpuClaim ${keyOf(ref)}`);
        return why(claim, this.snapshots.take(), scheduler.history, scheduler.waitReason(claim));
      }),
    );
    factory.whileActive("answering estimates", (signal) =>
      answer(this.bus, gpuEstimates, signal, ({ namespace }) => ({ estimates: this.estimates(namespace) })),
    );

    for (const [name, help, figure] of WORKLOAD_GAUGES) {
      registerGauge(
        this.registry,
        { name: `remuda_gpu_workload_${name}`, help, labelNames: ["namespace", "claim", "queue"] },
        () =>
          (factory.active ? this.utilization.means() : []).map(([{ metadata, status }, mean]) => [
            { namespace: metadata.namespace ?? "", claim: metadata.name, queue: status?.lifecycle?.queue ?? "" },
            mean[figure],
          ]),
      );
    }

    const queues = (): GpuQueue[] => (factory.active ? factory.gpu.gpuQueue.cache.list() : []);
    for (const [name, help, read] of QUEUE_GAUGES) {
      registerGauge(this.registry, { name: `remuda_gpu_queue_${name}`, help, labelNames: ["queue"] }, () =>
        queues().map((queue) => [{ queue: queue.metadata.name }, read(queue)]),
      );
    }
  }

  /** They are worked out on request, since they move with every change and a write for each would never end. */
  private estimates(namespace: string | undefined): StartEstimate[] {
    const { scheduler } = this;
    const snapshot = this.snapshots.take();
    const byQueue = groupBy(
      waitingInOrder(queueUsage(snapshot), scheduler.history, snapshot.now),
      ({ quota }) => quota,
    );
    const positions = new Map([...byQueue.values()].flatMap((waiting) => waiting.map(({ uid }, i) => [uid, i + 1])));
    const all = estimateStarts(snapshot, scheduler.history, ({ claim }) => scheduler.waitReason(claim));
    const asked = [...all].filter(([{ claim }]) => namespace === undefined || claim.metadata.namespace === namespace);
    return asked.slice(0, MOST_ESTIMATES).map(([{ claim }, { startsAt, unknown }]) => {
      const { kind, name } = claim.spec.workload ?? controllerOf(claim) ?? { kind: claim.kind, ...claim.metadata };
      return {
        namespace: claim.metadata.namespace ?? "",
        claim: claim.metadata.name,
        workload: `${kind.toLowerCase()}/${name}`,
        position: positions.get(claim.metadata.uid),
        startsAt: startsAt === undefined ? undefined : timestamp(new Date(startsAt)),
        unknown: unknown?.slice(0, 160),
      };
    });
  }
}
