import type { Kube } from "@remuda/core/kube";
import {
  GANG,
  GANG_MEMBER,
  GPU_GATE,
  GpuClaim,
  GpuDevice,
  GpuQueue,
  groupBy,
  type Kind,
  type KubeObject,
  keyOf,
  Node,
  Pod,
  queueFor,
  unpacked,
} from "@remuda/core/resources";
import { cardRequestsOf, gpusOf, isPodFinished, memoryOn } from "@remuda/core/workload";

export interface LedgerOptions {
  /** Also demand what holds only once the services have caught up: nothing leaked, nothing half done. */
  settled?: boolean;
  /** Queues that may be above their limit, because it was lowered under running work. */
  lowered?: readonly string[];
}

/** Every kind at one revision of etcd, so that no problem is an artefact of reading while the services write. */
async function readLedger(kube: Kube) {
  const { resourceVersion } = await kube.client(GpuQueue).list();
  const at = async <T extends KubeObject>(kind: Kind<T>) => {
    const path = kube.client(kind).path({ name: "" }).slice(0, -1);
    const query = { resourceVersion, resourceVersionMatch: "Exact" };
    return ((await kube.transport.json({ method: "GET", path, query })) as { items: T[] }).items;
  };
  const [queues, claims, devices, pods, nodes] = await Promise.all([
    at(GpuQueue),
    at(GpuClaim),
    at(GpuDevice),
    at(Pod),
    at(Node),
  ]);
  const live = pods.filter((pod) => !isPodFinished(pod));
  const members = claims
    .map(unpacked)
    .flatMap((claim) => (claim.status?.members ?? []).map((member) => ({ ...member, claim })));
  const holds = devices.flatMap((device) =>
    (device.status?.holds ?? []).map((hold) => ({ ...hold, device: device.metadata.name })),
  );
  return { queues, claims: claims.map(unpacked), devices, nodes, live, members, holds };
}
type Ledger = Awaited<ReturnType<typeof readLedger>>;

const sum = <T>(items: readonly T[], amount: (item: T) => number | undefined) =>
  Math.round(1000 * items.reduce((total, item) => total + (amount(item) ?? 0), 0)) / 1000;
const memberOf = (pod: Pod) => pod.metadata.annotations?.[GANG_MEMBER];
const isGated = (pod: Pod) => pod.spec.schedulingGates?.some(({ name }) => name === GPU_GATE);
const usedBy = ({ members }: Ledger, queue: GpuQueue) =>
  sum(members, ({ claim, gpus }) => (claim.status?.lifecycle?.queue === queue.metadata.name ? gpus : 0));

/** What is wrong with the GPU ledger of a live cluster, in words. Without `settled`, it must be empty at every moment. */
export async function ledgerProblems(kube: Kube, options: LedgerOptions = {}) {
  const ledger = await readLedger(kube);
  return [...overbooked(ledger, options), ...unbacked(ledger), ...(options.settled ? leaked(ledger) : [])];
}

const cardsOf = ({ metadata }: Pod) =>
  Object.keys(metadata.labels ?? {}).flatMap((key) => /^gpustack\.llmos\.ai\/(.+)/.exec(key)?.[1] ?? []);

/** Pods that were let through to chosen cards, and that no claim lists any more. */
function orphans({ live, members }: Ledger) {
  const listed = new Set(members.map(({ pod }) => pod?.uid));
  return live.filter((pod) => memberOf(pod) && !listed.has(pod.metadata.uid));
}

/** What the claims and the orphans take of each card. A GPUDevice's own holds trail those, and prove nothing. */
function portions(ledger: Ledger) {
  const booked = ledger.members.flatMap(({ claim, shape, cards = [] }) => {
    const requests = cardRequestsOf(claim.status?.shapes?.[shape]?.gpus ?? []);
    return cards.map((card, i) => ({ card, ...requests[i]! }));
  });
  const orphaned = orphans(ledger).flatMap((pod) => {
    const allocated = pod.metadata.annotations?.["hami.io/vgpu-devices-allocated"] ?? "";
    return [...allocated.matchAll(/([^,:;]+),NVIDIA,(\d+),(\d+)/g)].map(([, uuid, memory, cores]) => {
      return { card: uuid!.toLowerCase(), memoryMiB: Number(memory), memoryPercent: 0, cores: Number(cores) };
    });
  });
  return groupBy([...booked, ...orphaned], ({ card }) => card);
}

function* overbooked(ledger: Ledger, { lowered = [] }: LedgerOptions) {
  // The stock plugin's cards have no identity, so an orphan there counts against its node.
  const named = ledger.devices.filter(({ status }) => status?.uuid).map(({ status }) => status?.nodeName);
  for (const { metadata, status } of ledger.nodes.filter(
    (node) => !node.metadata.annotations?.["hami.io/node-nvidia-register"] && !named.includes(node.metadata.name),
  )) {
    const booked = sum(ledger.members, ({ node, cards }) => (node === metadata.name ? cards?.length : 0));
    const orphaned = sum(orphans(ledger), (pod) => (pod.spec.nodeName === metadata.name ? cardsOf(pod).length : 0));
    if (booked + orphaned > Number(status?.capacity?.["nvidia.com/gpu"] ?? 0))
      yield `node ${metadata.name} is overbooked, with ${booked + orphaned} cards`;
  }
  const byCard = portions(ledger);
  for (const { metadata, status: { vram = 0, devCores = 100, maxCount = 1 } = {} } of ledger.devices.filter(
    ({ status }) => status,
  )) {
    const holds = (byCard.get(metadata.name) ?? []).map((each) => ({
      memoryMiB: memoryOn(each, vram),
      cores: each.cores,
    }));
    const shared = holds.length > 1 && holds.some(({ cores }) => cores === 100);
    const over =
      sum(holds, (h) => h.memoryMiB) > vram || sum(holds, (h) => h.cores) > devCores || holds.length > maxCount;
    if (shared || over) yield `card ${metadata.name} is overbooked: ${JSON.stringify(holds)}`;
  }
  for (const queue of ledger.queues) {
    const { metadata, spec } = queue;
    if (usedBy(ledger, queue) > (spec.limit ?? Infinity) && !lowered.includes(metadata.name))
      yield `queue ${metadata.name} holds ${usedBy(ledger, queue)}, above its limit of ${spec.limit}`;
  }
}

/** Every pod that was let through must have a member of its own, for as long as its claim lives. */
function* unbacked({ live, members }: Ledger) {
  const filled = new Map<string | undefined, Pod>();
  for (const pod of live.filter((each) => each.metadata.labels?.[GANG] && !isGated(each))) {
    const [name, id] = [keyOf(pod.metadata), memberOf(pod)];
    const member = members.find((each) => each.id === id);
    if (filled.has(id)) yield `pods ${name} and ${filled.get(id)?.metadata.name} fill the same member`;
    filled.set(id, pod);
    if (member && member.pod?.uid !== pod.metadata.uid) yield `pod ${name} runs in a member given to another`;
    if (member?.node && pod.spec.nodeName && member.node !== pod.spec.nodeName)
      yield `pod ${name} is not on ${member.node}`;

    if (gpusOf(pod) > 0 && (!id || (member && cardsOf(pod).some((card) => !member.cards?.includes(card)))))
      yield `pod ${name} uses a card that was not booked for it`;
  }
}

/** What the devices show of a pod that no claim lists, or else what it asks for. */
function shareOfUnbooked({ devices }: Ledger, pod: Pod) {
  const shares = devices.flatMap(({ status: { pods = [], vram = 1 } = {} }) =>
    pods
      .filter(({ name }) => name === keyOf(pod.metadata))
      .map(({ memReq = 0, coresReq = 0 }) => Math.max(memReq / vram, coresReq / 100)),
  );
  return shares.length > 0 ? sum(shares, (share) => share) : gpusOf(pod);
}

function* leaked(ledger: Ledger) {
  const { queues, claims, nodes, live, members, holds } = ledger;
  const held = new Set(holds.map(({ member, device }) => `${member} ${device}`));
  const listed = new Set(ledger.devices.map(({ metadata }) => metadata.name));
  for (const { id, cards = [], claim } of members)
    for (const card of cards)
      if (listed.has(card) && !held.has(`${id} ${card}`)) yield `${keyOf(claim.metadata)} has no hold on ${card}`;
  const inUse = new Set(members.map(({ id }) => id));
  for (const { member, device, claim } of holds)
    if (!inUse.has(member)) yield `a hold of ${keyOf(claim)} has leaked on ${device}`;

  for (const queue of queues) {
    const { metadata, status } = queue;
    if (status?.reservations) yield `queue ${metadata.name} has a reservation left over`;
    const booked = new Set(members.map(({ pod }) => pod?.uid));
    const unbooked = live.filter(
      (pod) =>
        pod.spec.nodeName && !booked.has(pod.metadata.uid) && queueFor(pod.metadata.namespace ?? "", queues) === queue,
    );
    // What was admitted by a queue that is gone counts against the queue that now has its namespace.
    const inherited = members.filter(
      ({ claim }) =>
        !queues.some((each) => each.metadata.name === claim.status?.lifecycle?.queue) &&
        queueFor(claim.metadata.namespace ?? "", queues) === queue,
    );
    const used = sum(
      [usedBy(ledger, queue), sum(inherited, ({ gpus }) => gpus), sum(unbooked, (pod) => shareOfUnbooked(ledger, pod))],
      (gpus) => gpus,
    );
    if (status?.used !== used) yield `queue ${metadata.name} shows ${status?.used} in use, and ${used} are`;
  }
  for (const { metadata, spec, status } of claims) {
    const phase = status?.lifecycle?.phase;
    if (phase === "Evicting" || phase === "Released") yield `${keyOf(metadata)} is still ${phase}`;
    if (phase === "Queued" && status?.members) yield `${keyOf(metadata)} waits and has members`;
    for (const { name, count, minCount = count, step } of phase === "Admitted" ? spec.groups : []) {
      const has = status?.members?.filter(({ group }) => group === name).length ?? 0;
      if (has > count || (!step && has < Math.min(count, minCount)))
        yield `${keyOf(metadata)} has ${has} members for the ${count} of ${name}`;
    }
  }
  const assigned = new Set(members.map(({ pod }) => pod?.uid));
  for (const pod of live)
    if (isGated(pod) && assigned.has(pod.metadata.uid)) yield `pod ${keyOf(pod.metadata)} is assigned and still gated`;
  for (const { metadata } of nodes)
    if (metadata.annotations?.["hami.io/mutex.lock"]) yield `node ${metadata.name} is still locked`;
}
