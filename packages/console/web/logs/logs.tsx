import { Button, Checkbox, Group, Stack, Text } from "@mantine/core";
import { Download, ScrollText, Search } from "lucide-react";
import { type ReactNode, useContext, useState } from "react";
import type { WorkloadRef } from "../../src/views/view.ts";
import type { PresentWorkload } from "../../src/views/workload.ts";
import { SessionContext, useQueryString } from "../data/address.ts";
import { download } from "../parts/download.ts";
import { Notice } from "../parts/notice.tsx";
import { Panel } from "../parts/panel.tsx";
import { QueryInput, QuerySelect } from "../parts/query-input.tsx";
import { Empty, Failed } from "../parts/states.tsx";
import { amount, counted } from "../parts/text.tsx";
import { Lines } from "./lines.tsx";
import { useLog } from "./use-log.ts";

const TAIL = 1000;
const MOST_ATTEMPTS = 100;

export function Logs({ target, workload }: { target: WorkloadRef; workload: PresentWorkload }): ReactNode {
  const { items, explanation } = workload;
  const [{ rank, attempt, whole, find = "" }, change] = useQueryString();
  const { buffer, notes, done, failure } = useLog({
    ...target,
    rank,
    attempt: Number(attempt) || undefined,
    tail: whole ? undefined : TAIL,
  });
  const [follows, setFollows] = useState(true);
  const isSimulated = useContext(SessionContext)?.simulated;
  buffer.filter(find);
  const { shown, lines, dropped } = buffer;
  const replicas = [...items, ...explanation.attempts].flatMap(({ replica }) => replica ?? []);
  const last = Math.max(explanation.attempt, ...items.map((each) => each.attempt + each.restarts));
  const attempts = Array.from({ length: Math.min(last, MOST_ATTEMPTS) }, (_, i) => String(last - i));
  const save = (): void =>
    download(`${target.name}.log`, [shown.map(([, replica, text]) => `[${replica}] ${text}\n`).join("")], "text/plain");

  return (
    <Stack gap="xs">
      <Group gap="xs">
        <QuerySelect
          name="rank"
          label="Rank"
          any={explanation.kind === "RayJob" ? "The job's output" : "Every rank"}
          values={replicas}
        />
        {(last > 1 || attempt) && <QuerySelect name="attempt" label="Attempt" any="Latest attempt" values={attempts} />}
        <QueryInput
          name="find"
          type="search"
          aria-label="Only lines with"
          placeholder="Only lines with…"
          leftSection={<Search size={15} />}
          flex="1 1 160px"
        />
        <Checkbox
          label="Whole log"
          checked={Boolean(whole)}
          onChange={(event) => change({ whole: event.currentTarget.checked ? "yes" : undefined })}
        />
        <Checkbox label="Follow" checked={follows} onChange={(event) => setFollows(event.currentTarget.checked)} />
        <Button variant="default" leftSection={<Download size={15} />} disabled={shown.length === 0} onClick={save}>
          Save
        </Button>
      </Group>
      {notes.map((note) => (
        <Notice key={note} tone="plain">
          {note}
        </Notice>
      ))}
      {failure && failure.kind !== "other" && <Failed failure={failure} />}
      {isSimulated && lines.length === 0 && notes.length > 0 && (
        <Notice tone="plain">The nodes are simulated, so no code runs to write a log.</Notice>
      )}
      {lines.length > 0 ? (
        <>
          <Lines lines={shown} follows={follows} setFollows={setFollows} />
          <Text size="xs" c="dimmed">
            {find && `${amount(shown.length)} of `}
            {counted(lines.length, "line")}
            {!whole && `, beginning with at most the last ${amount(TAIL)} of each rank`}
            {dropped > 0 && `, after ${amount(dropped)} that did not fit`}.{" "}
            {done ? "The log has ended." : "New lines appear as they are written."}
          </Text>
        </>
      ) : (
        <Panel>
          <Empty icon={ScrollText} title={done ? "There is no log" : "Waiting for lines"}>
            {done
              ? failure?.kind === "other"
                ? failure.message.replace(/^--\w+: /, "")
                : undefined
              : `It is ${explanation.state}. Lines appear here as they are written.`}
          </Empty>
        </Panel>
      )}
    </Stack>
  );
}
