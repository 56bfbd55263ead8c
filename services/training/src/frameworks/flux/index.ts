import { applied, createOnly } from "@remuda/core/apply";
import { ConfigMap, type Container, InvalidSpec, refuseIf, Secret } from "@remuda/core/resources";
import type { Group } from "../../template/outline.ts";
import { fieldOf } from "../../template/outline.ts";
import { containerPatch, type Patch } from "../../template/patch.ts";
import { gpusOf } from "../devices.ts";
import { type Framework, nodeContainer, type Setup, wholeProcesses } from "../framework.ts";
import { generateCurveCertificate } from "./curve.ts";
import { FOLDERS, type Instance, instanceFiles } from "./files.ts";

const INSTALLER = "flux-installer";

/** Variables of the trainer that set Flux up. */
const SETTINGS = {
  FLUX_VIEW_IMAGE: { usual: "ghcr.io/converged-computing/flux-view-ubuntu:tag-jammy", form: /^\S+$/, what: "an image" },
  FLUX_NETWORK_DEVICE: { usual: "eth0", form: /^[\w.:*-]+$/, what: "a network interface's name" },
  FLUX_QUEUE_POLICY: { usual: "fcfs", form: /^\w+$/, what: "one of Fluxion's queue policies" },
};

/** Flux Framework's broker in each pod. An init container copies Flux from an image of its own, so the job's needs none. */
export const flux: Framework = {
  selects: ({ spec }) => spec?.mlPolicy?.flux !== undefined,

  render(setup) {
    const { job, trainer } = setup;
    const container = nodeContainer(trainer);
    if (!trainer || !container) return { patches: [] };
    refuseIf(trainer.replicas !== 1, `${trainer.field}.replicas`, `is ${trainer.replicas}, and must be 1 under Flux`);
    refuseIf(
      trainer.pod.spec.initContainers?.some(({ name }) => name === INSTALLER),
      `${trainer.field}.template.spec.template.spec.initContainers`,
      `the name ${INSTALLER} is Flux's own; choose another`,
    );

    const [config, curve] = [`${job.metadata.name}-flux-config`, `${job.metadata.name}-flux-curve`];
    const files = [
      applied(ConfigMap, { metadata: { name: config }, data: instanceFiles(instanceOf(setup, trainer)) }),
      createOnly(Secret, { name: curve }, () => ({
        metadata: { name: curve },
        immutable: true,
        stringData: { "curve.cert": generateCurveCertificate(job.metadata.name) },
      })),
    ];
    const volumes = [
      { name: "flux-config", configMap: { name: config } },
      { name: "flux-curve", secret: { secretName: curve } },
      { name: "flux-install", emptyDir: {} },
      { name: "spack-install", emptyDir: {} },
    ];
    const volumeMounts = [
      ...installedAt(FOLDERS.software),
      { name: "flux-curve", mountPath: FOLDERS.curve, readOnly: true },
    ];
    const patches = [
      { group: trainer.name, pod: { spec: { volumes, initContainers: [installer(setup, container)] } } },
      containerPatch(trainer, { name: container.name, volumeMounts }),
      ...sharedMemory(trainer, container),
    ];
    const program = job.spec.trainer?.command ?? container.command ?? [];
    return { patches, files, command: ["/bin/bash", `${FOLDERS.config}/entrypoint.sh`, ...program] };
  },
};

function instanceOf(setup: Setup, trainer: Group): Instance {
  const { job, runtime } = setup;
  const own = job.spec.trainer?.numProcPerNode;
  const field =
    own === undefined ? fieldOf(runtime, "spec.mlPolicy.flux.numProcPerNode") : "spec.trainer.numProcPerNode";
  const [firstHost = "", ...domain] = setup.addressOf(trainer).split(".");
  return {
    hostPrefix: firstHost.replace(/0$/, ""),
    subdomain: domain.join("."),
    nodes: trainer.pods,
    processes: wholeProcesses(own ?? runtime.spec?.mlPolicy?.flux?.numProcPerNode ?? 1, field),
    gpus: gpusOf(setup, trainer),
    networkDevice: setting(setup, "FLUX_NETWORK_DEVICE"),
    queuePolicy: setting(setup, "FLUX_QUEUE_POLICY"),
  };
}

/** The job's value, or else the runtime's. */
function setting({ job, trainer }: Setup, name: keyof typeof SETTINGS): string {
  const { usual, form, what } = SETTINGS[name];
  const own = job.spec.trainer?.env?.findLast((variable) => variable.name === name);
  const variable = own ?? nodeContainer(trainer)?.env?.findLast((each) => each.name === name);
  if (!variable) return usual;
  if (typeof variable.value === "string" && form.test(variable.value)) return variable.value;
  const field = own ? "spec.trainer.env" : `${trainer?.field}.template.spec.template.spec.containers`;
  throw new InvalidSpec(field, `${name} must have a value that is ${what}, such as ${usual}`);
}

function installedAt(software: string): NonNullable<Container["volumeMounts"]> {
  return [
    { name: "flux-config", mountPath: FOLDERS.config, readOnly: true },
    { name: "flux-install", mountPath: FOLDERS.flux },
    { name: "spack-install", mountPath: software },
  ];
}

/** It has the trainer's CPU, memory and security context, so that a quota or a policy that admits the one admits the other. */
function installer(setup: Setup, { resources, securityContext }: Container): Container {
  const compute = (list: Record<string, string | number> = {}): Record<string, string | number> =>
    Object.fromEntries(Object.entries(list).filter(([name]) => name === "cpu" || name === "memory"));
  return {
    name: INSTALLER,
    image: setting(setup, "FLUX_VIEW_IMAGE"),
    command: ["/bin/bash", `${FOLDERS.config}/init.sh`],
    resources: { requests: compute(resources?.requests), limits: compute(resources?.limits) },
    securityContext,
    terminationMessagePolicy: "FallbackToLogsOnError",
    volumeMounts: installedAt(FOLDERS.softwareCopy),
  };
}

/** MPI's processes on one node talk through it, and a container's own is only 64 MiB. */
function sharedMemory(trainer: Group, { name, volumeMounts }: Container): Patch[] {
  if (volumeMounts?.some(({ mountPath }) => mountPath === "/dev/shm")) return [];
  return [
    { group: trainer.name, pod: { spec: { volumes: [{ name: "shared-memory", emptyDir: { medium: "Memory" } }] } } },
    containerPatch(trainer, { name, volumeMounts: [{ name: "shared-memory", mountPath: "/dev/shm" }] }),
  ];
}
