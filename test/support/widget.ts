import { setMaxListeners } from "node:events";
import { createFactory, type Factory, type Feed, watchFeed } from "@remuda/core/controller";
import type { Kube } from "@remuda/core/kube";
import { conditions, defineKind, envelope, toCrd } from "@remuda/core/resources";
import { waitFor } from "@remuda/sandbox";
import { onTestFinished } from "vitest";
import { z } from "zod";
import { quiet } from "./quiet.ts";

const schema = z.object({
  ...envelope,
  spec: z.object({
    parts: z.array(z.string()).optional(),
    colour: z
      .string()
      .refine((colour) => colour !== "plaid", "is not a colour")
      .optional(),
  }),
  status: z.object({ seen: z.string().optional(), conditions: conditions.optional() }).optional(),
});

/** A kind for testing the controller library by itself. */
export type Widget = z.infer<typeof schema>;
export const Widget = defineKind({
  group: "test.remuda.dev",
  version: "v1",
  kind: "Widget",
  plural: "widgets",
  schema,
  crd: {},
});
export const widgetCrd = toCrd(Widget);

/** Runs controllers in this process, on one namespace, until the test ends. `requests` lists the methods that they sent. */
export async function runControllers(
  kube: Kube,
  namespaces: string[],
  compose: (factory: Factory) => void,
  feed?: Feed,
) {
  const requests: string[] = [];
  const factory = createFactory({
    kube: kube.observed((method) => requests.push(method)),
    feed: feed ?? watchFeed(kube, quiet, namespaces),
    namespaces,
    log: quiet,
  });
  compose(factory);
  const running = new AbortController();
  setMaxListeners(0, running.signal);
  const ended = factory.start(running.signal);
  const stop = async () => {
    running.abort();
    await ended;
  };
  onTestFinished(stop);
  await waitFor("the controllers to start", () => factory.active);
  return { factory, requests, stop, writes: () => requests.filter((method) => method !== "GET").length };
}

/** An injected fault: a feed whose changes can be held back, as if the mirror lagged, and then let through. */
export function laggingFeed(kube: Kube, namespaces: string[]) {
  const inner = watchFeed(kube, quiet, namespaces);
  const held: (() => void)[] = [];
  let holding = false;
  const pass = (deliver: () => void) => (holding ? held.push(deliver) : deliver());
  const feed: Feed = (kind, sink, signal) =>
    inner(
      kind,
      { ...sink, put: (object) => pass(() => sink.put(object)), deleted: (last) => pass(() => sink.deleted(last)) },
      signal,
    );
  return {
    feed,
    held,
    hold: () => void (holding = true),
    release() {
      holding = false;
      for (const deliver of held.splice(0)) deliver();
    },
  };
}
