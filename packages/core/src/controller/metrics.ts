import { Counter, Gauge, Histogram, type Registry } from "prom-client";

export interface Sample {
  kind: string;
  depth: number;
  objects: number;
  synced: boolean;
}

export interface ControllerMetrics {
  reconcileSeconds: Histogram<"kind">;
  reconcileErrors: Counter<"kind">;
}

/** A gauge whose series are read anew at each scrape. A series with no value is left out. */
export function registerGauge(
  registry: Registry | undefined,
  description: { name: string; help: string; labelNames: string[] },
  read: () => [labels: Record<string, string>, value: number | undefined][],
): void {
  const collect = (): void => {
    gauge.reset();
    for (const [labels, value] of read()) if (value !== undefined) gauge.set(labels, value);
  };
  const gauge: Gauge = new Gauge({ ...description, registers: registry ? [registry] : [], collect });
}

export function controllerMetrics(registry: Registry | undefined, sample: () => Sample[]): ControllerMetrics {
  const byKind = { labelNames: ["kind"] as const, registers: registry ? [registry] : [] };
  const gauge = (name: string, help: string, read: (sample: Sample) => number): void =>
    registerGauge(registry, { name, help, labelNames: ["kind"] }, () =>
      sample().map((each) => [{ kind: each.kind }, read(each)]),
    );
  gauge("remuda_queue_depth", "Keys waiting for a worker.", ({ depth }) => depth);
  gauge("remuda_cache_objects", "Objects in the cache.", ({ objects }) => objects);
  gauge("remuda_cache_synced", "Whether the cache is in sync.", ({ synced }) => Number(synced));
  return {
    reconcileSeconds: new Histogram({
      name: "remuda_reconcile_seconds",
      help: "Time taken by one reconcile.",
      buckets: [0.001, 0.01, 0.1, 1, 10],
      ...byKind,
    }),
    reconcileErrors: new Counter({ name: "remuda_reconcile_errors_total", help: "Reconciles that failed.", ...byKind }),
  };
}
