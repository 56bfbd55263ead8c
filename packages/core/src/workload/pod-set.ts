import type { PodTemplate } from "../resources/index.ts";

/** Pods of one shape. List only those that run together, with or without GPUs. */
export interface PodSet {
  name: string;
  /** With every container that the pods will have. */
  template: PodTemplate;
  /** Labels that all of its pods are given beside the template's, which their affinities may select by. */
  labels?: Record<string, string> | undefined;
  /** Where the template is in the owner, for errors: `spec.headGroupSpec.template`. */
  field: string;
  count: number;
  /** The gang starts once this many fit, and is granted more as cards come free. All of them, unless given. */
  minCount?: number | undefined;
  /** Give it if pods join and leave a running gang, this many at a time. Their failure then never stops the others. */
  step?: number | undefined;
}
