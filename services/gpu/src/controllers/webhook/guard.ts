import { GANG_GROUP, GANG_MEMBER, GANG_SHAPE, GPU_GATE, GPU_REQUEST, GPUS_HELD } from "@remuda/core/resources";
import { HAMI_ALLOCATED, HAMI_TO_ALLOCATE } from "../../devices/hami/register.ts";
import { VOLCANO_ALLOCATED, VOLCANO_TO_ALLOCATE } from "../../devices/volcano/handshake.ts";
import { UNGATED_AT } from "../../ledger/pods.ts";

/** The annotations that say what a pod has booked, and which cards it gets. */
export const GUARDED_ANNOTATIONS: readonly string[] = [
  GANG_GROUP,
  GANG_SHAPE,
  GANG_MEMBER,
  GPU_REQUEST,
  GPUS_HELD,
  UNGATED_AT,
  HAMI_ALLOCATED,
  HAMI_TO_ALLOCATE,
  VOLCANO_ALLOCATED,
  VOLCANO_TO_ALLOCATE,
];

/** The API server sends an update only if it edits a booking, and its user may not. */
export const EDIT_REFUSAL =
  `only the GPU queue may remove ${GPU_GATE} from spec.schedulingGates, or change the label and annotations ` +
  "that record a pod's booking; `remuda why` says what the pod waits for";
