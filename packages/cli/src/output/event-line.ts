import { label } from "@remuda/client";
import type { RemudaEvent } from "@remuda/core/events";
import { colourOf, paint, plain } from "./text.ts";

/** One event after its time. Lines are printed as they come, so the widths are fixed. */
export function eventLine({ data }: RemudaEvent, withNamespace: boolean): string {
  const { type, kind, namespace, name, reason, message, queue, gpus } = data;
  const cards = gpus && `${gpus} GPU${gpus === 1 ? "" : "s"}`;
  const booking = [cards, queue && `queue ${queue}`].filter(Boolean).join(", ");
  const columns = [
    ...(withNamespace ? [plain(namespace ?? "-").padEnd(14)] : []),
    plain(label(kind, name)).padEnd(30),
    paint(colourOf(type), plain(type).padEnd(9)),
    plain([message ?? reason, booking && `(${booking})`].filter(Boolean).join(" ")),
  ];
  return columns.join("  ").trimEnd();
}
