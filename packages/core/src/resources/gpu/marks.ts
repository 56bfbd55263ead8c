/** The scheduling gate that a booked pod is created with. */
export const GPU_GATE = "remuda.dev/gpu";
/** A label on a booked pod: the `spec.gang` of its claim. */
export const GANG = "remuda.dev/gang";
/** An annotation on a booked pod: its group in that claim. */
export const GANG_GROUP = "remuda.dev/gang-group";
/** An annotation on a booked pod: the digest of the shape that it was made with. */
export const GANG_SHAPE = "remuda.dev/gang-shape";
/** An annotation set as the gate is lifted: the id of the member that the pod fills. */
export const GANG_MEMBER = "remuda.dev/gang-member";
/** An annotation on a booked pod with a share: the JSON of its containers' requests, which no node advertises. */
export const GPU_REQUEST = "remuda.dev/gpu-request";
/** An annotation set as the gate is lifted: the cards that the pod holds, a share counting as that share. */
export const GPUS_HELD = "remuda.dev/gpus";

/** A taint on a node that is set aside, and an annotation with the evidence. Removing the taint releases the node. */
export const QUARANTINED = "remuda.dev/quarantined";
/** An annotation that an administrator puts on a GPUDevice: the reason of a fault to disregard, such as `Xid79`. */
export const IGNORE_FAULT = "remuda.dev/ignore-fault";
/** An annotation on a workload that its queue has suspended: why. */
export const SUSPENDED_BECAUSE = "remuda.dev/suspended-because";
