import {
  type Container,
  type EnvVar,
  type HeadGroupSpec,
  type PodTemplate,
  type RayClusterSpec,
  readPodTemplate,
  type WorkerGroupSpec,
} from "@remuda/core/resources";
import { HEAD_GROUP } from "../names.ts";

/** The head, or one group of workers, as the user wrote it. */
export interface Group {
  name: string;
  /** Where it is in its object, for errors. */
  field: string;
  spec: Pick<HeadGroupSpec, "rayStartParams" | "resources" | "labels">;
  /** Absent on the head. */
  worker?: WorkerGroupSpec;
  template: PodTemplate;
  /** The template's first container. */
  ray: Container;
  /** Replicas wanted now. */
  replicas: number;
  hosts: number;
}

export interface Groups {
  head: Group;
  workers: Group[];
}

export function wantedReplicas({ replicas, minReplicas, maxReplicas, suspend }: WorkerGroupSpec): number {
  return suspend ? 0 : Math.max(Math.min(replicas, maxReplicas), minReplicas, 0);
}

export function readHead({ headGroupSpec }: RayClusterSpec, at = "spec"): Group {
  return { ...read(headGroupSpec, `${at}.headGroupSpec`), name: HEAD_GROUP, replicas: 1, hosts: 1 };
}

export function readGroups(spec: RayClusterSpec, at: string): Groups {
  return {
    head: readHead(spec, at),
    workers: (spec.workerGroupSpecs ?? []).map((worker, index) => ({
      ...read(worker, `${at}.workerGroupSpecs[${index}]`),
      name: worker.groupName,
      worker,
      replicas: worker.numOfHosts > 0 ? wantedReplicas(worker) : 0,
      hosts: Math.max(worker.numOfHosts, 1),
    })),
  };
}

function read(spec: HeadGroupSpec | WorkerGroupSpec, field: string): Omit<Group, "name" | "replicas" | "hosts"> {
  const template = readPodTemplate(spec.template, `${field}.template`);
  // A template without a container has just been refused.
  return { field, spec, template, ray: template.spec.containers[0] as Container };
}

export function envOf({ env }: Container, name: string): EnvVar | undefined {
  return env?.findLast((variable) => variable.name === name);
}

/** A port from a start parameter, if that is a plain number. */
export function portParameter({ spec }: Group, name: string, otherwise: number): number {
  const given = spec.rayStartParams?.[name] ?? "";
  return /^\d{1,5}$/.test(given) ? Number(given) : otherwise;
}

function namedPort({ ray }: Group, name: string): number | undefined {
  return ray.ports?.find((port) => port.name === name)?.containerPort;
}

export function dashboardPort(head: Group): number {
  return namedPort(head, "dashboard") ?? portParameter(head, "dashboard-port", 8265);
}

export function servePort(group: Group): number {
  return namedPort(group, "serve") ?? 8000;
}

export function isGpuResource(name: string): boolean {
  return name.endsWith("gpu") || /^nvidia\.com\/mig-\d+g\.\d+gb$/.test(name);
}
