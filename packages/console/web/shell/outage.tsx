import { Text } from "@mantine/core";
import { Loader, Radio, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { useStatus } from "../data/live.ts";
import { useView } from "../data/use-view.ts";
import { Badge } from "../parts/badge.tsx";
import { Notice } from "../parts/notice.tsx";
import { Prose } from "../parts/text.tsx";

export interface Outage {
  /** Nothing on the screen is current. */
  isTotal: boolean;
  title: string;
  advice: string;
}

const STALE = "What you see may be out of date. It catches up by itself.";
const EFFECTS = {
  watcher: "No workload starts or changes until it is back.",
  ray: "Ray workloads do not start or change.",
  training: "Training jobs do not start or change.",
  gpu: "Nothing leaves a queue, and the cards' figures are old.",
  gc: "Timelines, usage and waiting lists are not brought up to date.",
};

export function useOutage(): Outage | undefined {
  const [status, { value, failure }] = [useStatus(), useView("health", {})];
  if (status.is === "lost")
    return {
      isTotal: true,
      title: "The connection to the console is lost",
      advice: `${STALE} If you have stopped \`remuda console\`, start it again.`,
    };
  if (failure?.kind === "credentials")
    return {
      isTotal: true,
      title: "The API server refuses your credentials",
      advice: "Sign in to the cluster again, and start `remuda console` again if this stays.",
    };
  if (failure) return { isTotal: true, title: "The API server cannot be reached", advice: STALE };
  const down = value?.down ?? [];
  if (down.length === 0) return undefined;
  const title = `The ${new Intl.ListFormat("en-GB").format(down)} ${down.length === 1 ? "service is" : "services are"} down`;
  const effects =
    down.length > 2
      ? "Running pods go on, and little else does. NATS may be down."
      : down.map((name) => EFFECTS[name]).join(" ");
  return { isTotal: false, title, advice: `${effects} \`remuda doctor\` says more.` };
}

export function OutageNotice({ outage: { isTotal, title, advice } }: { outage: Outage }): ReactNode {
  return (
    <Notice tone={isTotal ? "bad" : "warn"} title={title} role="alert">
      <Text size="sm">
        <Prose text={advice} />
      </Text>
    </Notice>
  );
}

export function LiveBadge({ outage }: { outage: Outage | undefined }): ReactNode {
  if (useStatus().is === "connecting")
    return (
      <Badge tone="plain" icon={Loader}>
        Connecting
      </Badge>
    );
  if (!outage)
    return (
      <Badge tone="good" icon={Radio}>
        Live
      </Badge>
    );
  return (
    <Badge tone={outage.isTotal ? "bad" : "warn"} icon={TriangleAlert}>
      {outage.isTotal ? "Offline" : "Degraded"}
    </Badge>
  );
}
