import type { Job } from "@remuda/core/resources";

export interface Ending {
  failed: boolean;
  /** In epoch milliseconds. */
  at: number;
  message: string;
}

/** How a Kubernetes Job ended, if it has. */
export function endingOf({ metadata, status }: Job): Ending | undefined {
  const last = status?.conditions?.find((each) => ["Complete", "Failed"].includes(each.type) && each.status === "True");
  return (
    last && {
      failed: last.type === "Failed",
      at: Date.parse(last.lastTransitionTime ?? metadata.creationTimestamp),
      message: last.message ?? last.reason ?? last.type,
    }
  );
}
