import type { Factory, Problem } from "@remuda/core/controller";
import { isControlledBy, type RayCluster } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";
import { namedAccount } from "./autoscaler.ts";
import type { DesiredCluster } from "./desired.ts";
import { policyName } from "./network-policy.ts";
import { RedisUsers } from "./redis-users.ts";

/** What must be so before a cluster gets a new pod. */
@injectable()
export class Prerequisites {
  constructor(
    @inject(tokens.factory) private readonly factory: Factory,
    @inject(RedisUsers) private readonly redisUsers: RedisUsers,
  ) {}

  /** The first that is not met. */
  unmet(cluster: RayCluster, desired: DesiredCluster): Problem | undefined {
    return this.account(cluster, desired) ?? this.isolation(cluster, desired) ?? this.redisCleanup(cluster);
  }

  /** The autoscaler's ServiceAccount is the user's to create if the head's template names one. */
  private account({ metadata: { namespace }, spec }: RayCluster, { head }: DesiredCluster): Problem | undefined {
    const name = spec.enableInTreeAutoscaling && namedAccount(head);
    if (!name || this.factory.core.serviceAccount.cache.get({ namespace, name })) return undefined;
    const message = `${head.field}.template.spec.serviceAccountName: there is no ServiceAccount ${name}`;
    return { reason: "AutoscalerServiceAccountNotFound", message };
  }

  /** No pod runs without the isolation that it was promised. */
  private isolation(cluster: RayCluster, { head, workers }: DesiredCluster): Problem | undefined {
    if (!cluster.spec.networkPolicy) return undefined;
    const isInForce = (name: string): boolean => {
      const policy = this.factory.networking.networkPolicy.cache.get({ namespace: cluster.metadata.namespace, name });
      return policy !== undefined && isControlledBy(policy, cluster);
    };
    const missing = [head, ...workers].map(({ name }) => policyName(cluster, name)).find((name) => !isInForce(name));
    return missing ? { reason: "WaitingForNetworkPolicy", message: `waiting for NetworkPolicy ${missing}` } : undefined;
  }

  private redisCleanup(cluster: RayCluster): Problem | undefined {
    const message = "waiting until a deleted cluster with the same storage namespace has been removed from Redis";
    return this.redisUsers.cleaningUp(cluster) && { reason: "WaitingForRedisCleanup", message };
  }
}
