import type { Summary } from "../workloads/summary.ts";

const WAIT =
  "Wait: it starts by itself. `remuda queues` shows who is ahead, and a job with fewer GPUs may start sooner.";
const IMAGE =
  "Check the image's name and tag, and that the namespace has a pull secret for its registry. Then cancel it and run it again.";

/** What a user can do, by the reason of a workload or of one of its pods. `NAME` stands for the workload. */
const BY_REASON = new Map(
  Object.entries({
    OOMKilled: "It ran out of memory. Run it again with a higher --memory, or a smaller batch.",
    OutOfMemory:
      "It ran out of memory, on its node or on a GPU. Run it again with a smaller batch, or with more of either.",
    TimeLimitExceeded: "It reached its time limit. Run it again with a longer --time-limit, if its queue allows one.",
    TooManyInterruptions:
      "Run it again with a higher remuda.dev/max-interruptions, or on nodes that are not taken away so often.",
    Idle: "Its GPUs did nothing for too long. `remuda resume NAME` starts it again.",
    Evicted:
      "The kubelet evicted it, as its node ran short. Ask for the --memory that it uses, and write large files to a --volume.",
    ErrImagePull: IMAGE,
    ImagePullBackOff: IMAGE,
    ErrImageNeverPull: IMAGE,
    InvalidImageName: IMAGE,
    CreateContainerConfigError: "Create the Secret or ConfigMap that the message names. It then starts by itself.",
    StartError: "Check that the image has the program that the message names.",
    Unschedulable: "No node has room for its pod. Wait, or ask for less --cpu, --memory or --gpus on each node.",
    CrashLoopBackOff: "The program keeps failing. Read `remuda logs NAME`, and stop it with `remuda cancel NAME`.",
    FailedCreate:
      "The API server refuses its pods. Correct what the message names, or ask an administrator about the namespace's quota and policies.",
    DeadlineExceeded: "It reached its time limit. Run it again with a longer --time-limit.",
    AboveLimit:
      "It can never start in this queue. Cancel it and ask for fewer GPUs, or ask an administrator to raise the limit.",
    NeverFits:
      "It can never start on these nodes. Cancel it and ask for less on each node, over more --nodes, or for another --gpu-model.",
    PriorityClassNotFound:
      "Cancel it and name a PriorityClass that exists, or ask an administrator to create this one.",
    ScalingUp: "Wait: it starts once the node autoscaler has added its nodes.",
    QuotaInUse: WAIT,
    NoRoom: WAIT,
    HeldForAnother: WAIT,
    Preempting: "Wait: it starts once the pods that hold its GPUs have stopped.",
    SweepLimit: "Wait: it starts when another job of its sweep ends. `remuda resume NAME` starts it now.",
    NotReconciled: "Ask an administrator to run `remuda doctor`.",
  }),
);

const BY_STATE = new Map(
  Object.entries({
    Queued: WAIT,
    Pending:
      "Wait, and if the message names a field or an object, correct that. `remuda logs NAME -f` prints its output once it starts.",
    Running: "`remuda logs NAME -f` follows its output, and `remuda exec NAME -- bash` opens a shell in it.",
    Suspended: "`remuda resume NAME` starts it again.",
    Failed: "Read `remuda logs NAME`. `remuda rerun NAME` runs it again unchanged.",
    Succeeded: "Nothing is left to do. `remuda cancel NAME` removes it.",
    Terminating: "Wait for it to go. If it stays, ask an administrator to run `remuda doctor`.",
  }),
);

/** `causes` are the reasons of its pods and children, the likeliest cause first. */
export function nextStep(
  name: string,
  { state, reason }: Summary,
  causes: readonly (string | undefined)[],
): string | undefined {
  const isSettled = state === "Succeeded" || state === "Suspended" || state === "Terminating";
  const specific = isSettled ? undefined : [reason, ...causes].map((each) => BY_REASON.get(each ?? "")).find(Boolean);
  return (specific ?? BY_STATE.get(state))?.replaceAll("NAME", name);
}
