import { hashJson, InvalidSpec, orInvalid, type ServeStatus } from "@remuda/core/resources";
import { readEmbeddedYaml } from "../embedded-yaml.ts";

export interface ServeConfig {
  /** As the user wrote it. */
  text: string;
  /** What is sent to Ray. */
  value: Record<string, unknown>;
  hash: string;
}

export function readServeConfig(text: string | undefined): ServeConfig | undefined {
  const value = readEmbeddedYaml(text, "spec.serveConfigV2");
  return text && value ? { text, value, hash: hashJson(value) } : undefined;
}

/** The config that a cluster last accepted. A status from an earlier release has only its hash, which may be `current`'s. */
export function acceptedConfig(stored: ServeStatus | undefined, current?: ServeConfig): ServeConfig | undefined {
  if (current && stored?.serveConfigHash === current.hash) return current;
  const config = orInvalid(() => readServeConfig(stored?.serveConfigV2));
  return config instanceof InvalidSpec ? undefined : config;
}
