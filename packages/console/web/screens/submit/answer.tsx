import { Stack, Text } from "@mantine/core";
import type { ReactNode } from "react";
import type { DryRun } from "../../../src/actions/submit.ts";
import { Notice } from "../../parts/notice.tsx";
import { CodeBlock } from "../../parts/text.tsx";

const TONES = { now: "good", later: "warn", never: "bad", unknown: "plain" } as const;

export function Answer({ forecasts, others, jobs, yaml }: DryRun): ReactNode {
  return (
    <Stack gap="sm">
      <Text>
        The API server accepts it. Nothing has been created yet.
        {jobs > forecasts.length && ` The sweep has ${jobs} jobs, of which this is the first.`}
      </Text>
      {forecasts.map(({ workload, starts, message }) => (
        <Notice key={workload} tone={TONES[starts]} title={workload} role="status">
          {message}
        </Notice>
      ))}
      {others.length > 0 && <Text size="sm">It also creates or changes {others.join(", ")}.</Text>}
      <details>
        <summary style={{ cursor: "pointer", padding: "4px 0" }}>What would be sent</summary>
        <CodeBlock label="Manifests">{yaml}</CodeBlock>
      </details>
    </Stack>
  );
}
