import type { Kind } from "../kind.ts";
import { AttemptRecord } from "./attempt-record.ts";
import { EventLog } from "./event-log.ts";
import { QueueView } from "./queue-view.ts";
import { ClusterUsageRecord, UsageRecord } from "./usage-record.ts";

export * from "./attempt-record.ts";
export * from "./event-log.ts";
export * from "./marks.ts";
export * from "./queue-view.ts";
export * from "./submitter.ts";
export * from "./sweep.ts";
export * from "./usage-record.ts";

/** What the services write so that users can read events, usage, queues and failures under Kubernetes RBAC. */
export const recordKinds: readonly Kind[] = [EventLog, UsageRecord, ClusterUsageRecord, QueueView, AttemptRecord];
