import { addUp, type CardsAt, cardsOverTime, label, type MappedCard, readCardMap, type UsageRow } from "@remuda/client";
import { ignore, isForbidden } from "@remuda/core/kube";
import { z } from "zod";
import { periodsAround } from "./periods.ts";
import { type View, workloadRef } from "./view.ts";

const params = workloadRef.extend({
  created: z.iso.datetime(),
  /** Its Ray clusters, in whose names the cards are booked. */
  clusters: z.array(z.string()),
});
const STEPS = 60;

export interface Utilization {
  hours: UsageRow | undefined;
  points: CardsAt[];
  /** Empty for a user who may not list cards. */
  items: (MappedCard & { key: string; node: string })[];
}

export const utilization: View<typeof params, Utilization> = {
  params,
  everyMs: 5000,
  async read(context, { namespace, kind, name, created, clusters }) {
    const span = { from: Date.parse(created), until: Math.floor(Date.now() / 1000) * 1000, namespace };
    const [nodes = [], recorded] = await Promise.all([
      readCardMap(context.kube).catch(ignore(isForbidden)),
      periodsAround(context, span).catch(ignore(isForbidden)),
    ]);
    const own = label(kind, name);
    const periods = recorded?.periods.filter((each) => label(each.kind, each.name) === own) ?? [];
    const until = Math.max(span.from, ...periods.map((each) => (each.until ? Date.parse(each.until) : span.until)));
    const stepMs = Math.max(Math.ceil((until - span.from) / STEPS / 1000), 1) * 1000;
    const holders = new Set([own, ...clusters.map((cluster) => label("RayCluster", cluster))]);
    const isOwn = ({ users }: MappedCard): boolean =>
      users.some((user) => user.namespace === namespace && holders.has(label(user.kind, user.name)));
    return {
      hours: addUp(periods, { ...span, zone: "UTC", by: [] })[0],
      points: cardsOverTime(periods, undefined, { from: span.from, until, stepMs }),
      items: nodes.flatMap(({ name: node, cards }) =>
        cards.filter(isOwn).map((card) => ({ ...card, key: card.name, node })),
      ),
    };
  },
};
