import {
  type AITrainingJob,
  type AITrainingJobRole,
  InvalidSpec,
  type PodTemplate,
  readPodTemplate,
  refuseIf,
} from "@remuda/core/resources";
import { isMarked, markedPorts, replicaAddress, replicaName } from "./names.ts";

type Policies = "edlPolicy" | "restartPolicy" | "restartScope" | "completePolicy" | "failPolicy";

/** One entry of `replicaSpecs`, checked and with its defaults. */
export interface Role extends Required<Pick<AITrainingJobRole, Policies>> {
  /** As the user wrote it. Status uses this. */
  name: string;
  /** In lower case. Object names and labels use this. */
  id: string;
  field: string;
  template: PodTemplate;
  replicas: number;
  /** The sizes that `Auto` moves between. Under the other policies both equal `replicas`. */
  least: number;
  most: number;
  restartLimit: number;
  ports: number[];
  hasServices: boolean;
}

export interface Spec extends Required<Pick<AITrainingJob["spec"], "completePolicy" | "failPolicy">> {
  roles: Role[];
  restartingCodes: number[];
}

const MOST_PODS = 4096;
/** Linux starts no program that has a longer variable in its environment. */
const LONGEST_VARIABLE = 128 * 1024 - 128;
const LONGEST_NAME = 63;

export function readSpec(job: AITrainingJob): Spec {
  const { replicaSpecs, completePolicy = "All", failPolicy = "Any", restartingExitCode = "" } = job.spec;
  const roles = Object.entries(replicaSpecs).map(([name, role]) => readRole(job, name, role));
  if (roles.length === 0) throw new InvalidSpec("spec.replicaSpecs", "needs at least one role");

  let pods = 0;
  for (const role of roles) {
    const twin = roles.find((other) => other !== role && other.id === role.id);
    if (twin) throw new InvalidSpec(role.field, `differs from ${twin.name} only in letter case; rename one of them`);
    pods += role.most;
    refuseIf(pods > MOST_PODS, sizeField(role), `makes ${pods} pods; a job may have at most ${MOST_PODS}`);
    checkNames(job, role);
  }
  return { roles, completePolicy, failPolicy, restartingCodes: readExitCodes(restartingExitCode) };
}

export function readExitCodes(written: string | number): number[] {
  const codes = String(written).match(/[^\s,]+/g) ?? [];
  const wrong = codes.find((code) => !/^\d{1,3}$/.test(code) || Number(code) > 255);
  if (wrong === undefined) return codes.map(Number);
  const remedy = "list numbers from 0 to 255, such as 137,128";
  throw new InvalidSpec("spec.restartingExitCode", `${JSON.stringify(wrong)} is not an exit code; ${remedy}`);
}

function readRole(job: AITrainingJob, name: string, role: AITrainingJobRole): Role {
  const field = `spec.replicaSpecs.${name}`;
  const template = readPodTemplate(role.template ?? {}, `${field}.template`);
  template.spec.restartPolicy = "Never";
  if (job.spec.schedulerName) template.spec.schedulerName = job.spec.schedulerName;
  return {
    name,
    id: name.toLowerCase(),
    field,
    template,
    ...readSize(role, field),
    edlPolicy: role.edlPolicy ?? "Never",
    restartPolicy: role.restartPolicy ?? "Never",
    restartScope: role.restartScope ?? "All",
    restartLimit: role.restartLimit ?? Infinity,
    completePolicy: role.completePolicy ?? "All",
    failPolicy: role.failPolicy ?? "Any",
    ports: [...new Set(template.spec.containers.flatMap(markedPorts))],
    hasServices: template.spec.containers.some(isMarked),
  };
}

type Size = Pick<Role, "replicas" | "least" | "most">;

function readSize(role: AITrainingJobRole, field: string): Size {
  const exactly = (replicas: number): Size => ({ replicas, least: replicas, most: replicas });
  if (role.edlPolicy !== "Manual" && role.edlPolicy !== "Auto") return exactly(role.replicas ?? 1);

  const { minReplicas: min = 0, maxReplicas: max = Infinity } = role;
  if (min > max) throw new InvalidSpec(`${field}.minReplicas`, `${min} is above maxReplicas, which is ${max}`);
  const replicas = Math.min(Math.max(role.replicas ?? 1, min), max);
  if (role.edlPolicy === "Auto") {
    const most = role.maxReplicas ?? replicas;
    return { replicas, least: Math.min(Math.max(role.minReplicas ?? replicas, 1), most), most };
  }
  if (role.replicas === undefined || role.replicas === replicas) return exactly(replicas);
  const bound = role.replicas < min ? "below minReplicas" : "above maxReplicas";
  throw new InvalidSpec(`${field}.replicas`, `${role.replicas} is ${bound}, which is ${replicas}`);
}

function sizeField({ field, most, replicas }: Role): string {
  return `${field}.${most > replicas ? "maxReplicas" : "replicas"}`;
}

function checkNames(job: AITrainingJob, role: Role): void {
  const isLabel = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/.test(role.id);
  refuseIf(!isLabel, role.field, "a role's name is part of its pods' names; use letters, digits and inner hyphens");
  const last = Math.max(role.most - 1, 0);
  const name = replicaName(job, role, last);
  const excess = (role.hasServices ? name : job.metadata.name).length - LONGEST_NAME;
  refuseIf(excess > 0, "metadata.name", `is too long to name and label pods such as ${name}; shorten it by ${excess}`);
  if (role.hasServices && !/^[a-z][-a-z0-9]*$/.test(name))
    throw new InvalidSpec("metadata.name", `cannot name the Service ${name}; start with a letter and use no dots`);

  const host = `${replicaAddress(job, role, last)}:65535,`;
  if (host.length * role.most * Math.max(role.ports.length, 1) > LONGEST_VARIABLE) {
    const remedy = "use fewer replicas or ports, or shorter names";
    throw new InvalidSpec(sizeField(role), `the list of peers would not fit in a variable of 128 KiB; ${remedy}`);
  }
}
