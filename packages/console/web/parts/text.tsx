import { Code } from "@mantine/core";
import { ago, startsIn } from "@remuda/client/wording";
import { type ReactNode, useSyncExternalStore } from "react";
import classes from "./parts.module.css";

const ticking = new Set<() => void>();
let now = Date.now();
setInterval(() => {
  now = Date.now();
  for (const tick of ticking) tick();
}, 1000);

function onTick(tick: () => void): () => void {
  ticking.add(tick);
  return () => ticking.delete(tick);
}

/** What `read` makes of the time. It renders again only when that changes. */
export function useClock<T extends string | number | undefined>(read: (now: number) => T): T {
  return useSyncExternalStore(onTick, () => read(now));
}

const EXACT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function exactly(time: string | number): string {
  const date = new Date(time);
  return Number.isNaN(date.getTime()) ? String(time) : EXACT.format(date);
}

export function Age({ of }: { of: string }): ReactNode {
  return (
    <time dateTime={of} title={exactly(of)}>
      {useClock((time) => ago(of, time))}
    </time>
  );
}

export function Starts({
  startsAt,
  unknown,
}: {
  startsAt?: string | undefined;
  unknown?: string | undefined;
}): ReactNode {
  return (
    <span title={startsAt ? exactly(startsAt) : unknown}>
      {useClock((time) => startsIn({ start: { startsAt } }, time))}
    </span>
  );
}

const FORMATS = [0, 1, 2, 3].map((digits) => new Intl.NumberFormat("en", { maximumFractionDigits: digits }));

export function amount(value: number, digits = 2): string {
  return FORMATS[digits]?.format(value) ?? String(value);
}

export function counted(count: number, thing: string): string {
  return `${amount(count)} ${thing}${count === 1 ? "" : "s"}`;
}

/** Advice of our own, in which backticks mark a command. */
export function Prose({ text }: { text: string }): ReactNode {
  return text.split("`").map((part, i) => (i % 2 ? <Code key={i}>{part}</Code> : part));
}

export function CodeBlock({ label, children }: { label: string; children: string }): ReactNode {
  return (
    <pre className={classes.code} tabIndex={0} role="group" aria-label={label}>
      {children}
    </pre>
  );
}
