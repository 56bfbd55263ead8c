import { AITrainingJob, GpuClaim, GpuQueue, type Kind, Node, Pod, Service } from "@remuda/core/resources";
import type { DependencyContainer } from "@remuda/core/service";
import { AITrainingJobController } from "./controller.ts";
import { type ElasticSettings, elasticSettingsToken } from "./settings.ts";

export { elasticSettings } from "./settings.ts";

export const elasticState: Kind[] = [AITrainingJob, Pod, Service, Node, GpuClaim, GpuQueue];

export function composeElastic(container: DependencyContainer, settings: ElasticSettings): void {
  container.registerInstance(elasticSettingsToken, settings).resolve(AITrainingJobController).register();
}
