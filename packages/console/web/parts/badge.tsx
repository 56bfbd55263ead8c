import {
  Ban,
  Check,
  CircleHelp,
  Clock,
  Loader,
  type LucideIcon,
  Pause,
  Play,
  Trash2,
  TriangleAlert,
  X,
} from "lucide-react";
import type { ReactNode } from "react";
import classes from "./parts.module.css";

export type Tone = "plain" | "accent" | "good" | "warn" | "bad";

export function Badge({
  tone,
  icon: Icon,
  children,
}: {
  tone: Tone;
  icon: LucideIcon;
  children: ReactNode;
}): ReactNode {
  return (
    <span className={classes.badge} data-tone={tone}>
      <Icon size={12} strokeWidth={2.5} />
      {children}
    </span>
  );
}

const LOOKS = new Map<string, [Tone, LucideIcon]>([
  ["Running", ["accent", Play]],
  ["Pending", ["plain", Loader]],
  ["Queued", ["warn", Clock]],
  ["Suspended", ["plain", Pause]],
  ["Terminating", ["plain", Trash2]],
  ["Deleted", ["plain", Trash2]],
  ["Cancelled", ["plain", Ban]],
  ["Unknown", ["warn", CircleHelp]],
  ["Failed", ["bad", X]],
  ["Succeeded", ["good", Check]],
  ["Healthy", ["good", Check]],
]);

/** Any other word is the reason of a pod or card that is in trouble. */
export function lookOf(state: string): [Tone, LucideIcon] {
  return LOOKS.get(state) ?? ["bad", TriangleAlert];
}

export function StateBadge({ state }: { state: string }): ReactNode {
  const [tone, icon] = lookOf(state);
  return (
    <Badge tone={tone} icon={icon}>
      {state}
    </Badge>
  );
}
