// Every view and filter is in the address.
import { createContext, useContext } from "react";
import { useSearchParams } from "react-router";
import type { Session } from "../../src/views/session.ts";

type Query = Record<string, string | undefined>;

export const ALL_NAMESPACES = "*";

export const SessionContext = createContext<Session | undefined>(undefined);

/** The address's query, and a way to change some of it. Typing replaces the history's entry, and a choice adds one. */
export function useQueryString(): [Query, (changes: Query, how?: { replace: boolean }) => void] {
  const [params, setParams] = useSearchParams();
  function change(changes: Query, how?: { replace: boolean }): void {
    // The hook's own copy is of the last render, and two changes may come between renders.
    setParams(searchOf({ ...Object.fromEntries(new URLSearchParams(location.search)), ...changes }), how);
  }
  return [Object.fromEntries([...params].filter(([, value]) => value)), change];
}

function searchOf(query: Query): URLSearchParams {
  return new URLSearchParams(Object.entries(query).flatMap(([key, value]) => (value ? [[key, value]] : [])));
}

/** The namespace in view, or undefined for all of them. */
export function useNamespace(): string | undefined {
  const session = useContext(SessionContext);
  const [{ ns }] = useQueryString();
  if (ns) return ns === ALL_NAMESPACES ? undefined : ns;
  return session?.seesAll ? undefined : session?.namespace;
}

export interface Named {
  namespace?: string | undefined;
  kind: string;
  name: string;
  /** Of a workload that has been deleted. */
  uid?: string | undefined;
}

export interface Links {
  to(path: string, query?: Query): string;
  workload(named: Named, query?: Query): string;
}

/** Addresses that keep the chosen namespace. */
export function useLinks(): Links {
  const [{ ns }] = useQueryString();
  function to(path: string, query: Query = {}): string {
    const search = searchOf({ ns, ...query }).toString();
    return search ? `${path}?${search}` : path;
  }
  function workload({ namespace = "", kind, name, uid }: Named, query?: Query): string {
    if (kind === "Sweep") return to("/workloads", { ns: namespace, sweep: name });
    return to(`/workloads/${[namespace, kind.toLowerCase(), name].map(encodeURIComponent).join("/")}`, {
      uid,
      ...query,
    });
  }
  return { to, workload };
}
