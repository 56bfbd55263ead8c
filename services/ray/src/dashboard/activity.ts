import type { Factory } from "@remuda/core/controller";
import { answer, type Bus, rayActivity } from "@remuda/core/events";
import { keyOf } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { Dashboards } from "./dashboards.ts";

/** Tells the gpu service whether anything runs on a cluster, for a queue's `idle` policy. */
@injectable()
export class ClusterActivity {
  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(tokens.eventsBus) private readonly bus: Bus,
    @inject(Dashboards) private readonly dashboards: Dashboards,
  ) {}

  register(): void {
    const clusters = this.factory.ray.rayCluster;
    this.factory.whileActive("answering activity", (signal) =>
      answer(this.bus, rayActivity, signal, (ref) => {
        const cluster = clusters.cache.get(ref);
        if (!cluster) throw new Error(`there is no RayCluster ${keyOf(ref)}`);
        return this.dashboards.of(cluster, signal).activity();
      }),
    );
  }
}
