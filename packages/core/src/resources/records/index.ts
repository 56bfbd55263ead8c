import type { Kind } from "../kind.ts";
import { EventLog } from "./event-log.ts";
import { QueueView } from "./queue-view.ts";
import { ClusterUsageRecord, UsageRecord } from "./usage-record.ts";

export * from "./event-log.ts";
export * from "./marks.ts";
export * from "./queue-view.ts";
export * from "./submitter.ts";
export * from "./sweep.ts";
export * from "./usage-record.ts";

/** What the gc service writes so that users can read events, usage and queues under Kubernetes RBAC. */
export const recordKinds: readonly Kind[] = [EventLog, UsageRecord, ClusterUsageRecord, QueueView];
