import type { Kind } from "@remuda/core/resources";
import type { DependencyContainer, SettingsOf } from "@remuda/core/service";

export const elasticState: Kind[] = [];
export const elasticSettings = {};

export function composeElastic(_container: DependencyContainer, _settings: SettingsOf<typeof elasticSettings>): void {}
