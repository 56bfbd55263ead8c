import { Button, Group, Modal, Stack, Text } from "@mantine/core";
import { Pause, Play, RotateCw, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useNavigate } from "react-router";
import type { WorkloadRef } from "../../../src/views/view.ts";
import type { PresentWorkload } from "../../../src/views/workload.ts";
import { useLinks } from "../../data/address.ts";
import { useAction } from "../../data/use-action.ts";
import { useView } from "../../data/use-view.ts";
import { Failed } from "../../parts/states.tsx";

const VERBS = {
  suspend: {
    title: "Suspend",
    icon: Pause,
    right: "patch",
    effect: "Its pods stop and its GPUs go to others. Work since its last checkpoint is lost.",
  },
  resume: { title: "Resume", icon: Play, right: "patch", effect: "It starts again once its queue has room." },
  rerun: {
    title: "Rerun",
    icon: RotateCw,
    right: "create",
    effect: "A copy is submitted under a new name, with the same code and settings.",
  },
  cancel: {
    title: "Cancel",
    icon: Trash2,
    right: "delete",
    effect: "It is deleted, with its pods, logs and code. Its events and usage stay. This cannot be undone.",
  },
} as const;
type Verb = keyof typeof VERBS;

export function WorkloadActions({ workload, target }: { workload: PresentWorkload; target: WorkloadRef }): ReactNode {
  const { canSuspend, canResume, uid, explanation } = workload;
  // An owner would undo whatever is done to its child.
  if (/^(ray|trainjob)/.test(explanation.owner ?? "") || explanation.state === "Terminating") return null;
  const verbs = ([canSuspend && "suspend", canResume && "resume", "rerun", "cancel"] as const).filter(
    (verb) => verb !== false,
  );
  return <Actions verbs={verbs} target={{ ...target, uid }} kind={target.kind} noun="workload" />;
}

export function SweepActions({ namespace, name, kind }: WorkloadRef): ReactNode {
  return (
    <Actions
      verbs={["suspend", "resume", "rerun", "cancel"]}
      target={{ namespace, kind: "Sweep", name }}
      kind={kind}
      noun="whole sweep"
    />
  );
}

interface Props {
  verbs: readonly Verb[];
  target: WorkloadRef & { uid?: string };
  /** The kind on which the rights are checked. */
  kind: string;
  noun: string;
}

function Actions({ verbs, target, kind, noun }: Props): ReactNode {
  const { value: rights } = useView("rights", { namespace: target.namespace, kind });
  const [asking, setAsking] = useState<Verb>();
  const [change, navigate, links] = [useAction("change"), useNavigate(), useLinks()];
  function close(): void {
    setAsking(undefined);
    change.reset();
  }
  function confirm(verb: Verb): void {
    // A cancelled workload takes this component with it, and a mutation's own callbacks are then dropped.
    change.mutateAsync({ ...target, verb }).then(
      ({ copy }) => {
        close();
        if (copy ?? verb === "cancel") void navigate(copy ? links.workload(copy) : links.to("/workloads"));
      },
      () => undefined,
    );
  }
  return (
    <>
      {verbs.map((verb) => {
        const { title, icon: Icon, right } = VERBS[verb];
        const isRefused = rights?.[right] === false;
        return (
          <Button
            key={verb}
            variant="default"
            leftSection={<Icon size={15} />}
            disabled={isRefused}
            title={isRefused ? `You may not ${right} workloads in namespace ${target.namespace}` : undefined}
            onClick={() => setAsking(verb)}
          >
            {title}
          </Button>
        );
      })}
      <Modal
        opened={Boolean(asking)}
        onClose={close}
        centered
        title={
          asking && (
            <b>
              {VERBS[asking].title} {target.name}?
            </b>
          )
        }
        withCloseButton={false}
        transitionProps={{ duration: 0 }}
      >
        {asking && (
          <Stack>
            {target.kind === "Sweep" && (
              <Text>
                This is done to every job of the sweep in namespace {target.namespace}, also those that a filter hides.
              </Text>
            )}
            <Text>{VERBS[asking].effect}</Text>
            {change.error && <Failed failure={change.error} />}
            <Group justify="flex-end" gap="xs">
              <Button variant="default" onClick={close} data-autofocus>
                Go back
              </Button>
              <Button
                color={asking === "cancel" ? "red.9" : undefined}
                loading={change.isPending}
                onClick={() => confirm(asking)}
              >
                {VERBS[asking].title} the {noun}
              </Button>
            </Group>
          </Stack>
        )}
      </Modal>
    </>
  );
}
