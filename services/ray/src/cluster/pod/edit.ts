import type { Container, EnvVar, PodSpec, VolumeMount } from "@remuda/core/resources";

// Each of these leaves what the user wrote as it is.

export function withEnv(container: Container, variables: readonly EnvVar[]): Container {
  const env = [...(container.env ?? [])];
  for (const variable of variables) if (!env.some(({ name }) => name === variable.name)) env.push(variable);
  return env.length > 0 ? { ...container, env } : container;
}

export function mountAt({ volumeMounts }: Container, path: string): VolumeMount | undefined {
  return volumeMounts?.find(({ mountPath }) => mountPath.replace(/\/+$/, "") === path);
}

export function withMount(container: Container, mount: VolumeMount): Container {
  if (mountAt(container, mount.mountPath)) return container;
  return { ...container, volumeMounts: [...(container.volumeMounts ?? []), mount] };
}

export function withVolume(spec: PodSpec, volume: { name: string; [source: string]: unknown }): PodSpec {
  const { volumes = [] } = spec;
  return volumes.some(({ name }) => name === volume.name) ? spec : { ...spec, volumes: [...volumes, volume] };
}

export function withFirstContainer(spec: PodSpec, edit: (container: Container) => Container): PodSpec {
  const containers = spec.containers.map((container, index) => (index === 0 ? edit(container) : container));
  return { ...spec, containers };
}

/** Adds a sidecar that shares Ray's folder of logs with the first container. */
export function withLogReader(spec: PodSpec, sidecar: Container): PodSpec {
  const [ray] = spec.containers;
  const logs = (ray && mountAt(ray, "/tmp/ray")) ?? { name: "ray-logs", mountPath: "/tmp/ray" };
  const { containers } = withFirstContainer(spec, (first) => withMount(first, logs));
  return withVolume(
    { ...spec, containers: [...containers, withMount(sidecar, logs)] },
    { name: logs.name, emptyDir: {} },
  );
}

export function variables(values: Readonly<Record<string, string | undefined>>): EnvVar[] {
  return Object.entries(values).flatMap(([name, value]) => (value === undefined ? [] : [{ name, value }]));
}

export function fromField(name: string, fieldPath: string): EnvVar {
  return { name, valueFrom: { fieldRef: { fieldPath } } };
}

export function bash(login: boolean, flags = "c"): string[] {
  return ["/bin/bash", `-${flags}${login ? "l" : ""}`, "--"];
}

export function fixedResources(cpu: string, memory: string): NonNullable<Container["resources"]> {
  return { requests: { cpu, memory }, limits: { cpu, memory } };
}

/** Runs a Python program with the image's interpreter, whichever name that has. No shell reads `source` or `args`. */
export function python(login: boolean, source: string, ...args: string[]): Pick<Container, "command" | "args"> {
  const run = 'exec "`command -v python || command -v python3`" -c "$@"';
  return { command: bash(login, "ce"), args: [run, "python", source, ...args] };
}
