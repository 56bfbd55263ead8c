import { type Periods, recordedPeriods, type Span } from "@remuda/client";
import type { Context } from "./view.ts";

const DAY_MS = 86_400_000;

/** At least the periods of a span. It is widened to whole days, so that one watch serves a span that moves with the clock. */
export function periodsAround({ kube, viewer }: Context, span: Span, own = viewer.namespace): Promise<Periods> {
  const days = { from: Math.floor(span.from / DAY_MS) * DAY_MS, until: Math.ceil(span.until / DAY_MS) * DAY_MS };
  return recordedPeriods(kube, { ...span, ...days }, own ?? "default");
}
