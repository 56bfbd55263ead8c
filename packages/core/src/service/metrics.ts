import { Counter, collectDefaultMetrics, Gauge, Registry } from "prom-client";

export { Counter, Gauge, Histogram, type Registry } from "prom-client";

/** The metrics that every service has, beside its controllers'. */
export class ServiceMetrics {
  readonly registry = new Registry();
  private readonly registers = [this.registry];

  readonly requests = new Counter({
    name: "remuda_api_requests_total",
    help: "Requests that the API server answered.",
    labelNames: ["method", "code"],
    registers: this.registers,
  });
  readonly writes = new Counter({
    name: "remuda_api_writes_total",
    help: "Writes sent to the API server, other than to the Lease. A settled cluster causes none.",
    registers: this.registers,
  });
  readonly malformed = new Counter({
    name: "remuda_malformed_messages_total",
    help: "NATS messages that failed their schema and were dropped.",
    registers: this.registers,
  });
  readonly lag = new Gauge({
    name: "remuda_mirror_lag_seconds",
    help: "Age of the watcher's last marker when it arrived.",
    labelNames: ["kind"],
    registers: this.registers,
  });
  readonly leader = new Gauge({
    name: "remuda_leader",
    help: "Whether this process leads.",
    registers: this.registers,
  });

  constructor() {
    // The default precision samples the event loop a hundred times a second, which an idle service notices.
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 500 });
  }
}
