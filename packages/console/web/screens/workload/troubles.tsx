import { Stack, Text } from "@mantine/core";
import type { Explanation } from "@remuda/client";
import { gistOf, placeOf } from "@remuda/client/wording";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { useLinks } from "../../data/address.ts";
import { Notice } from "../../parts/notice.tsx";
import { Panel, Rows } from "../../parts/panel.tsx";
import { Age, CodeBlock } from "../../parts/text.tsx";

const SHOWN = 5;

function Some<T>({
  title,
  all,
  children,
}: {
  title: string;
  all: readonly T[];
  children: (each: T) => ReactNode;
}): ReactNode {
  if (all.length === 0) return null;
  return (
    <Panel
      flush
      title={title}
      aside={
        all.length > SHOWN && (
          <Text size="sm" c="dimmed">
            {SHOWN} of {all.length}
          </Text>
        )
      }
    >
      <Rows>
        {all.slice(0, SHOWN).map((each, i) => (
          <li key={i}>
            <Stack gap={2}>{children(each)}</Stack>
          </li>
        ))}
      </Rows>
    </Panel>
  );
}

/** The rest of what `remuda why` finds: earlier attempts, pods in trouble and warnings. */
export function Troubles({ explanation, notes }: { explanation: Explanation; notes: readonly string[] }): ReactNode {
  const { attempts, pods, warnings, firstFailure } = explanation;
  const links = useLinks();
  return (
    <>
      {notes.length > 0 && (
        <Notice tone="warn" title="Some of it could not be read">
          {notes.map((note) => (
            <Text key={note} size="sm">
              {note}
            </Text>
          ))}
        </Notice>
      )}
      <Some title="Attempts that ended early" all={attempts.length === 1 && firstFailure ? [] : attempts.toReversed()}>
        {(each) => (
          <>
            <Text>
              <Link to={links.workload(explanation, { tab: "logs", attempt: String(each.attempt) })}>
                Attempt {each.attempt}
              </Link>
              , <Age of={each.time} /> ago: {each.cause}
              {placeOf(each)}
            </Text>
            <Text size="xs" c="dimmed">
              {gistOf(each)}
            </Text>
          </>
        )}
      </Some>
      <Some title="Pods in trouble" all={pods.troubled}>
        {({ name, node, reason, message, log }) => (
          <>
            <Text>
              {name}
              {node && ` on ${node}`}: <b>{reason}</b>
            </Text>
            <Text size="xs" c="dimmed">
              {message}
            </Text>
            {log?.[0] && !firstFailure?.traceback && (
              <CodeBlock label={`The last lines of ${name}`}>{log.join("\n")}</CodeBlock>
            )}
          </>
        )}
      </Some>
      <Some title="Warnings" all={warnings}>
        {({ object, reason, message, time }) => (
          <>
            <Text>
              <b>{reason}</b> of {object}, <Age of={time} /> ago
            </Text>
            <Text size="xs" c="dimmed">
              {message}
            </Text>
          </>
        )}
      </Some>
    </>
  );
}
