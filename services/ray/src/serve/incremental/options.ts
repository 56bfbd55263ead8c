import { InvalidSpec, type RayServiceSpec, refuseIf } from "@remuda/core/resources";

export const INCREMENTAL = "NewClusterWithIncrementalUpgrade";

export type IncrementalOptions = NonNullable<NonNullable<RayServiceSpec["upgradeStrategy"]>["clusterUpgradeOptions"]>;

/** Undefined under any other strategy. */
export function readIncremental({ upgradeStrategy, rayClusterConfig }: RayServiceSpec): IncrementalOptions | undefined {
  if (upgradeStrategy?.type !== INCREMENTAL) return undefined;
  const options = upgradeStrategy.clusterUpgradeOptions;
  const at = "spec.upgradeStrategy.clusterUpgradeOptions";
  if (!options) throw new InvalidSpec(at, `is required with ${INCREMENTAL}`);
  const autoscaling = "spec.rayClusterConfig.enableInTreeAutoscaling";
  refuseIf(!rayClusterConfig.enableInTreeAutoscaling, autoscaling, `must be true with ${INCREMENTAL}`);

  const { gatewayClassName, intervalSeconds, maxSurgePercent: surge, stepSizePercent: step } = options;
  refuseIf(!gatewayClassName, `${at}.gatewayClassName`, "is required");
  refuseIf(intervalSeconds <= 0, `${at}.intervalSeconds`, `is ${intervalSeconds}, and must be above 0`);
  refuseIf(surge < 0 || surge > 100, `${at}.maxSurgePercent`, `is ${surge}, and must be from 0 to 100`);
  refuseIf(
    step < 0 || step > surge,
    `${at}.stepSizePercent`,
    `is ${step}, and must be from 0 to maxSurgePercent ${surge}`,
  );
  return options;
}
