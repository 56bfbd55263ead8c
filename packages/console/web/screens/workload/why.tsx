import { Stack, Text } from "@mantine/core";
import type { Explanation, FailureOfAttempt } from "@remuda/client";
import { placeOf, progressOf, utilizationOf } from "@remuda/client/wording";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { useLinks } from "../../data/address.ts";
import { lookOf } from "../../parts/badge.tsx";
import { Notice } from "../../parts/notice.tsx";
import { Age, CodeBlock, exactly, Prose, Starts } from "../../parts/text.tsx";

/** What `remuda why` says first. Above the other tabs it is only the headline. */
export function Why({ explanation, isBrief }: { explanation: Explanation; isBrief: boolean }): ReactNode {
  const { state, since, reason, message, firstFailure, place, start, next } = explanation;
  const [tone, icon] = lookOf(state);
  const [progress, utilization] = [progressOf(explanation), utilizationOf(explanation)];
  const title = (
    <>
      {state}
      {since && (
        <>
          {" "}
          {state === "Failed" || state === "Succeeded" ? (
            <>
              <Age of={since} /> ago
            </>
          ) : (
            <>
              for <Age of={since} />
            </>
          )}
        </>
      )}
      {reason && reason !== state && `: ${reason}`}
    </>
  );
  return (
    <section aria-label="Why">
      <Notice tone={tone} icon={icon} title={title}>
        <Stack gap={6}>
          {message && <Text>{message}</Text>}
          {!isBrief && (
            <>
              {(place ?? start) && (
                <Text>
                  {place && `Place ${place.position} of ${place.waiting} waiting. `}
                  {start?.startsAt ? (
                    <>
                      Estimated start: <Starts {...start} />, at {exactly(start.startsAt)}.
                    </>
                  ) : (
                    start?.unknown && `Estimated start: unknown, since ${start.unknown}.`
                  )}
                </Text>
              )}
              {(progress ?? utilization) && (
                <Text>
                  {[progress && `Progress: ${progress}`, utilization && `GPUs: ${utilization}`]
                    .filter(Boolean)
                    .join(" · ")}
                </Text>
              )}
              {firstFailure && <FirstFailure failure={firstFailure} of={explanation} />}
              {next && (
                <Text size="sm">
                  <b>Next:</b> <Prose text={next} />
                </Text>
              )}
            </>
          )}
        </Stack>
      </Notice>
    </section>
  );
}

function FirstFailure({ failure, of }: { failure: FailureOfAttempt; of: Explanation }): ReactNode {
  const { attempt, cause, message, traceback, secondary, replica } = failure;
  const log = useLinks().workload(of, { tab: "logs", rank: replica, attempt: String(attempt) });
  return (
    <>
      <Text>
        <b>First failure</b>, in attempt {attempt}: {cause}
        {placeOf(failure)}. {replica && <Link to={log}>Read its log</Link>}
      </Text>
      {!of.message?.endsWith(message) && <Text>{message}</Text>}
      {traceback && <CodeBlock label="Traceback">{traceback}</CodeBlock>}
      {secondary && <Text size="sm">It had lost a peer, and no rank's log shows why that one went.</Text>}
    </>
  );
}
