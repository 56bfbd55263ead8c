import { applied, type Child, createOnly } from "@remuda/core/apply";
import { ConfigMap, InvalidSpec, readField, refuseIf, resourceRequirements, Secret } from "@remuda/core/resources";
import { CONTAINER_OF, fieldOf, type Group } from "../template/outline.ts";
import { containerPatch, type Patch } from "../template/patch.ts";
import { gpusOf, requestedGpus } from "./devices.ts";
import { envOf, type Framework, isUnderKueue, nodeContainer, type Setup, wholeProcesses } from "./framework.ts";
import { generateSshKey } from "./ssh-key.ts";

const [LAUNCHER, WORKERS] = ["launcher", "node"];
const HOSTFILE_FOLDER = "/etc/mpi";
const HOSTFILE = `${HOSTFILE_FOLDER}/hostfile`;
const RESOURCES = "spec.trainer.resourcesPerNode";
const SSH_ARGS = "-o ConnectionAttempts=10";

/** Open MPI 4 reads the first set of names and Open MPI 5 the second. */
const openMpi4 = (slots: number) => ({
  OMPI_MCA_orte_default_hostfile: HOSTFILE,
  OMPI_MCA_orte_keep_fqdn_hostnames: "true",
  OMPI_MCA_orte_set_default_slots: slots,
  OMPI_MCA_plm_rsh_args: SSH_ARGS,
});
const openMpi5 = (slots: number) => ({
  PRTE_MCA_prte_default_hostfile: HOSTFILE,
  PRTE_MCA_prte_keep_fqdn_hostnames: "false",
  PRTE_MCA_prte_set_default_slots: slots,
  PRTE_MCA_plm_ssh_args: SSH_ARGS,
});

export const mpi: Framework = {
  selects: ({ spec }) => spec?.mlPolicy?.mpi !== undefined,
  reserved: Object.keys(openMpi4(1)),

  sizes(setup) {
    const workers = setup.nodes - (launcherIsNode(setup) ? 1 : 0);
    for (const name of workers > 0 ? [LAUNCHER, WORKERS] : [LAUNCHER]) {
      if (nodeContainer(setup.groups.find((group) => group.name === name))) continue;
      const field = fieldOf(setup.runtime, "spec.template.spec.replicatedJobs");
      throw new InvalidSpec(field, `MPI needs an entry named ${name}, with a container named ${CONTAINER_OF.trainer}`);
    }
    return new Map([
      [LAUNCHER, podsPerJob(setup, LAUNCHER, 1)],
      [WORKERS, isSized(setup) ? podsPerJob(setup, WORKERS, workers) : workers],
    ]);
  },

  trainingGroups: (setup) =>
    setup.groups.filter(({ name, role }) => role === "trainer" || (name === WORKERS && launcherIsNode(setup))),

  nodeGroups(setup) {
    const { job, groups } = setup;
    if (launcherIsNode(setup)) return groups.filter(({ name }) => name === LAUNCHER || name === WORKERS);
    if (!isUnderKueue(job)) return groups.filter(({ name }) => name === WORKERS);
    const resources = readField(resourceRequirements, job.spec.trainer?.resourcesPerNode ?? {}, RESOURCES);
    const why =
      "Kueue would charge these GPUs to the launcher alone; set runLauncherAsNode, or give them to the runtime's workers";
    refuseIf(requestedGpus({ resources }) > 0, RESOURCES, why);
    return undefined;
  },

  commandGroups: ({ groups }) => groups.filter(({ name }) => name === LAUNCHER),

  render(setup) {
    const { job, runtime, groups } = setup;
    const members = groups.filter(({ name }) => name === LAUNCHER || name === WORKERS);
    const hosts = members.filter(({ name, replicas }) => replicas > 0 && (name === WORKERS || launcherIsNode(setup)));
    const slots = slotsOf(setup, hosts);
    const [keys, hostfile] = [`${job.metadata.name}-mpi-ssh-auth`, `${job.metadata.name}-mpi-hostfile`];
    const sshFolder = runtime.spec?.mlPolicy?.mpi?.sshAuthMountPath ?? "/root/.ssh";
    const lines = hosts.flatMap((group) => addresses(setup, group)).map((address) => `${address} slots=${slots}\n`);
    const patches = members.flatMap((group) => [
      ...mount(group, sshFolder, keysVolume(keys)),
      ...(group.name === LAUNCHER ? launcherPatches(group, hostfile, slots) : []),
    ]);
    const hostList = applied(ConfigMap, { metadata: { name: hostfile }, data: { hostfile: lines.join("") } });
    return { patches, files: [keysSecret(keys), hostList] };
  },
};

function launcherIsNode({ runtime }: Setup): boolean {
  return runtime.spec?.mlPolicy?.mpi?.runLauncherAsNode === true;
}

function isSized({ job, runtime }: Setup): boolean {
  return (job.spec.trainer?.numNodes ?? runtime.spec?.mlPolicy?.numNodes) !== undefined;
}

/** Shares a group's pods out among its Jobs. */
function podsPerJob({ groups }: Setup, name: string, pods: number): number {
  const group = groups.find((each) => each.name === name);
  if (!group || pods === 0) return pods;
  if (pods % group.replicas === 0) return pods / group.replicas;
  throw new InvalidSpec(`${group.field}.replicas`, `is ${group.replicas}, and must divide the ${pods} pods of ${name}`);
}

function slotsOf(setup: Setup, hosts: readonly Group[]): number {
  const { job, runtime } = setup;
  const own = job.spec.trainer?.numProcPerNode;
  if (own !== undefined) return wholeProcesses(own, "spec.trainer.numProcPerNode");
  const field = fieldOf(runtime, "spec.mlPolicy.mpi.numProcPerNode");
  const slots = wholeProcesses(runtime.spec?.mlPolicy?.mpi?.numProcPerNode ?? 1, field);
  const typical = hosts.find(({ name }) => name === WORKERS) ?? hosts[0];
  return slots > 1 ? slots : Math.max(1, gpusOf(setup, typical));
}

function addresses({ addressOf }: Setup, group: Group): string[] {
  const { replicas, pods } = group;
  return Array.from({ length: replicas * pods }, (_, i) => addressOf(group, Math.floor(i / pods), i % pods));
}

function launcherPatches(launcher: Group, hostfile: string, slots: number): Patch[] {
  const configMap = { name: hostfile, items: [{ key: "hostfile", path: "hostfile", mode: 0o444 }] };
  return [
    ...mount(launcher, HOSTFILE_FOLDER, { name: "mpi-hostfile", configMap }),
    containerPatch(launcher, { name: CONTAINER_OF.trainer, env: envOf({ ...openMpi4(slots), ...openMpi5(slots) }) }),
  ];
}

function mount<Volume extends { name: string }>(group: Group, mountPath: string, volume: Volume): Patch[] {
  return [
    { group: group.name, pod: { spec: { volumes: [volume] } } },
    containerPatch(group, { name: CONTAINER_OF.trainer, volumeMounts: [{ name: volume.name, mountPath }] }),
  ];
}

function keysVolume(secretName: string): { name: string; secret: object } {
  const items = [
    { key: "ssh-privatekey", path: "id_rsa", mode: 0o640 },
    { key: "ssh-publickey", path: "id_rsa.pub", mode: 0o644 },
    { key: "ssh-publickey", path: "authorized_keys", mode: 0o644 },
  ];
  return { name: "mpi-ssh-auth", secret: { secretName, defaultMode: 0o400, items } };
}

function keysSecret(name: string): Child {
  return createOnly(Secret, { name }, () => {
    const { privateKey, publicKey } = generateSshKey();
    const stringData = { "ssh-privatekey": privateKey, "ssh-publickey": publicKey };
    return { metadata: { name }, type: "kubernetes.io/ssh-auth", immutable: true, stringData };
  });
}
