import type { Child } from "@remuda/core/apply";
import type { Controller, Problem } from "@remuda/core/controller";
import { Gateway, HTTPRoute, type RayService } from "@remuda/core/resources";
import { injectable, injectController } from "@remuda/core/service";
import { isServing } from "../applications.ts";
import type { ServeCluster } from "../status.ts";
import { gatewayChildren, gatewayName, routeName, routing } from "./gateway.ts";
import type { IncrementalOptions } from "./options.ts";
import { advance, type Rollout, type Shares } from "./rollout.ts";
import { drainsUntil } from "./shares.ts";

export interface RolloutStep {
  /** The Gateway and its route, by the stored shares. */
  children: Child[];
  /** To be stored, and acted on in the next reconcile. */
  shares: Shares;
  /** Whether the Gateway sends every request to the pending cluster. */
  isFinished: boolean;
  problem?: Problem | undefined;
  requeueAt?: number | undefined;
}

/** Takes an incremental upgrade one step further whenever the Gateway has caught up with the last. */
@injectable()
export class RolloutSteps {
  constructor(
    @injectController(Gateway) private readonly gateways: Controller<Gateway>,
    @injectController(HTTPRoute) private readonly routes: Controller<HTTPRoute>,
  ) {}

  /** `target` is the cluster that the service moves to, and `hasEndpoint` whether any of its pods takes requests. */
  next(
    service: RayService,
    rollout: Rollout,
    options: IncrementalOptions,
    target: (ServeCluster & { hasEndpoint: boolean }) | undefined,
  ): RolloutStep {
    const { namespace } = service.metadata;
    const gateway = this.gateways.cache.get({ namespace, name: gatewayName(service) });
    const route = this.routes.cache.get({ namespace, name: routeName(service) });
    const { isCurrent, problem } = routing(service, gateway, route, rollout.backends);
    const waiting = {
      children: gatewayChildren(service, options, rollout.backends),
      shares: rollout,
      isFinished: false,
      problem,
    };
    if (!isCurrent || !target || rollout.backends.length < 2) return waiting;
    const now = new Date();
    if (!rollout.isRollback && rollout.pending.traffic === 100) {
      const requeueAt = drainsUntil(rollout.active, now);
      return { ...waiting, isFinished: !requeueAt, requeueAt };
    }

    const { config, report, hasEndpoint } = target;
    const state = {
      hasConfig: !config || report?.accepted === config.hash,
      serves: isServing(report, config) && hasEndpoint,
    };
    const { requeueAt, ...shares } = advance(rollout, state, options, now);
    return { ...waiting, shares, requeueAt };
  }
}
