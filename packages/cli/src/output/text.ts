import { styleText } from "node:util";

export { ago, escapeUnsafe, plain, programOutput, rounded } from "@remuda/client";

export type Colour = "green" | "yellow" | "red" | "cyan" | "dim" | "bold";

export function paint(colour: Colour | undefined, text: string): string {
  const wanted = process.stdout.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb";
  return colour && wanted ? styleText(colour, text) : text;
}

const COLOURS: [Colour, string[]][] = [
  ["green", ["succeeded", "healthy", "ok"]],
  ["cyan", ["running", "admitted"]],
  [
    "yellow",
    ["queued", "pending", "suspended", "restarted", "preempted", "evicting", "gap", "warning", "cordoned", "unknown"],
  ],
  ["red", ["failed", "unhealthy", "offline"]],
];

/** The colour of a phase, a state or a type of event. */
export function colourOf(name: string): Colour | undefined {
  return COLOURS.find(([, names]) => names.includes(name.toLowerCase()))?.[0];
}

export function bar(share: number, width: number): string {
  const filled = share <= 0 ? 0 : Math.min(Math.max(Math.round(share * width), 1), share < 1 ? width - 1 : width);
  return "█".repeat(filled) + "░".repeat(width - filled);
}
