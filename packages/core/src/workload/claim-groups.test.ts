import { expect, test } from "vitest";
import type { GpuClaim } from "../resources/index.ts";
import type { AdmittedShapes } from "./admitted-shapes.ts";
import { admittedGroups } from "./claim-groups.ts";

test.for([
  ["Admitted", undefined],
  ["Queued", ["data"]],
] as const)(
  "a shape that release 0.1.0 stored for a gang that is %s gets the volumes %s",
  async ([phase, volumeClaims]) => {
    const spec = {
      containers: [{ name: "main", resources: { limits: { "nvidia.com/gpu": 1 } } }],
      volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }],
    };
    const shape = {
      requests: {},
      gpus: [{ container: "main", stage: "app", count: 1, memoryPercent: 100, cores: 100 }],
    };
    const claim = { spec: { groups: [{ name: "w", count: 2, shape }] }, status: { lifecycle: { phase } } } as GpuClaim;
    const noDryRun = { of: async () => undefined } as unknown as AdmittedShapes;
    const [group] = await admittedGroups(
      noDryRun,
      claim,
      [{ name: "w", count: 2, field: "", template: { spec } }],
      claim,
    );
    expect(group?.shape).toEqual({ ...shape, volumeClaims });
  },
);
