// Posts every workload's failure to WEBHOOK_URL. NATS remembers its place, so none is missed while this is down.
import { Bus, subscribe } from "@remuda/core/events";

const { NATS_URL, NATS_USER, NATS_PASSWORD, WEBHOOK_URL } = process.env;
if (!NATS_URL || !WEBHOOK_URL) throw new Error("set NATS_URL and WEBHOOK_URL");

const bus = await Bus.connect({ url: NATS_URL, user: NATS_USER, password: NATS_PASSWORD, log: console });

await subscribe(bus, { type: "failed", durable: "post-failures" }, async ({ id, data }) => {
  const response = await fetch(WEBHOOK_URL, {
    method: "POST",
    // An event may arrive twice, under the same id.
    headers: { "content-type": "application/json", "idempotency-key": id },
    body: JSON.stringify({ text: `${data.kind} ${data.namespace}/${data.name} failed: ${data.message}` }),
    signal: AbortSignal.timeout(10_000),
  });
  // An event whose handler throws is tried again.
  if (!response.ok) throw new Error(`the webhook answered ${response.status}`);
});
