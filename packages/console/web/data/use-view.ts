import { keepPreviousData, QueryClient, skipToken, useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import type { z } from "zod";
import type { Failure, Item } from "../../src/protocol.ts";
import type { Views } from "../../src/views/index.ts";
import { live } from "./live.ts";

export const queryClient = new QueryClient({
  defaultOptions: {
    // Items that have not changed keep their identity already.
    queries: { structuralSharing: false, gcTime: 60_000 },
    // A console on loopback works with no network.
    mutations: { networkMode: "always" },
  },
});

export type ValueOf<Name extends keyof Views> = Awaited<ReturnType<Views[Name]["read"]>>;

/** Neither, until the first answer. */
export interface Viewed<Value> {
  value?: Value | undefined;
  failure?: Failure | undefined;
}

/** A view of the server's, kept current. With `keepsPrevious`, the old value stays while new parameters are answered. */
export function useView<Name extends keyof Views>(
  view: Name,
  params: z.input<Views[Name]["params"]>,
  keepsPrevious = false,
): Viewed<ValueOf<Name>> {
  const key = JSON.stringify(params);
  useEffect(() => follow(view, key), [view, key]);
  const { data } = useQuery<Viewed<ValueOf<Name>>>({
    queryKey: [view, key],
    queryFn: skipToken,
    ...(keepsPrevious && { placeholderData: keepPreviousData }),
  });
  return data ?? {};
}

function follow(view: string, key: string): () => void {
  let items = new Map<string, Item>();
  let order: string[] = [];
  return live.subscribe({
    view,
    params: JSON.parse(key),
    begin: () => items.clear(),
    receive(answer) {
      if (answer.type === "failure") queryClient.setQueryData([view, key], { failure: answer.failure });
      if (answer.type !== "update") return;
      for (const item of answer.items?.changed ?? []) items.set(item.key, item);
      order = answer.items?.order ?? order;
      const listed = order.flatMap((each) => items.get(each) ?? []);
      if (listed.length < items.size) items = new Map(listed.map((item) => [item.key, item]));
      queryClient.setQueryData([view, key], { value: { ...answer.value, ...(answer.items && { items: listed }) } });
    },
  });
}
