import { Counter, collectDefaultMetrics, Gauge, Registry } from "prom-client";

export { Counter, Gauge, Histogram, type Registry } from "prom-client";

/** The base of a class whose fields are metrics of one registry. */
export class Metrics {
  constructor(readonly registry: Registry) {}

  protected counter(name: string, help: string, ...labelNames: string[]): Counter {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  protected gauge(name: string, help: string, ...labelNames: string[]): Gauge {
    return new Gauge({ name, help, labelNames, registers: [this.registry] });
  }
}

/** The metrics that every service has, beside its controllers'. */
export class ServiceMetrics extends Metrics {
  readonly requests = this.counter(
    "remuda_api_requests_total",
    "Requests that the API server answered.",
    "method",
    "code",
  );
  readonly writes = this.counter(
    "remuda_api_writes_total",
    "Writes sent to the API server, other than to the Lease. A settled cluster causes none.",
  );
  readonly malformed = this.counter(
    "remuda_malformed_messages_total",
    "NATS messages dropped for failing their schema.",
  );
  readonly lag = this.gauge("remuda_mirror_lag_seconds", "Age of the watcher's last marker when it arrived.", "kind");
  readonly leader = this.gauge("remuda_leader", "Whether this process leads.");

  constructor() {
    super(new Registry());
  }
}

export function withProcessMetrics(registry: Registry): Registry {
  // The default precision samples the event loop a hundred times a second, which an idle service notices.
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 500 });
  return registry;
}
