import type { Problem } from "@remuda/core/controller";
import { type CardFault, type DeviceStatus, Node, QUARANTINED } from "@remuda/core/resources";
import type { InventoryCard } from "../devices/backend.ts";
import type { Inventory } from "../devices/inventory.ts";

/** A kubelet forgets a plugin that has been away for five minutes. Until then, its restart looks like broken cards. */
export const PLUGIN_RESTART_MS = 330_000;

export interface Health {
  state: "Healthy" | "Unhealthy" | "Unknown" | "Offline";
  healthy: boolean;
  problem: Problem | undefined;
  event: "healthy" | "unhealthy" | undefined;
}

interface HealthFacts {
  node: Node;
  inventory: Inventory;
  card: InventoryCard | undefined;
  fault?: CardFault | undefined;
}

export function healthOf(before: DeviceStatus | undefined, facts: HealthFacts, now: Date): Health {
  const { state, healthy, problem } = stateOf(before, facts, now);
  const { healthy: recoveries = 0, unhealthy: failures = 0 } = before?.lifecycle?.counts ?? {};
  const wasWorking = before?.state === "Unknown" ? recoveries >= failures : (before?.state ?? "Healthy") === "Healthy";
  const changes = state !== "Unknown" && wasWorking !== (state === "Healthy");
  return { state, healthy, problem, event: changes ? (wasWorking ? "unhealthy" : "healthy") : undefined };
}

function stateOf(before: DeviceStatus | undefined, facts: HealthFacts, now: Date): Omit<Health, "event"> {
  const { inventory, card } = facts;
  const node = facts.node.metadata.name;
  const updating = !inventory.cards && !inventory.problem;
  const healthy = card?.healthy ?? (updating && before?.health === true);
  const is = (state: Health["state"], reason: string, message: string): Omit<Health, "event"> => ({
    state,
    healthy,
    problem: { reason, message },
  });

  if (!inventory.ready) return is("Offline", "NodeNotReady", `node ${node} is not Ready`);
  if (facts.fault) return { ...is("Unhealthy", facts.fault.reason, facts.fault.message), healthy: false };
  if (card && inventory.pluginDown && mayBeRestarting(before, now)) {
    const message = `the device plugin on ${node} offers no card, as while it starts`;
    return { ...is("Unknown", "PluginUnavailable", message), healthy: before?.health ?? false };
  }
  if (card && inventory.pluginDown === "absent")
    return is("Offline", "NoDevicePlugin", `node ${node} has no device plugin`);
  if (inventory.problem) return { state: healthy ? "Healthy" : "Unhealthy", healthy, problem: inventory.problem };
  if (!healthy && card)
    return is("Unhealthy", "Unhealthy", `the device plugin on ${node} reports a card that does not work`);
  if (!healthy) return is("Unhealthy", "Missing", `node ${node} no longer reports this card`);
  if (facts.node.spec?.taints?.some(({ key }) => key === QUARANTINED))
    return is(
      "Unhealthy",
      "Quarantined",
      `node ${node} is set aside: ${facts.node.metadata.annotations?.[QUARANTINED] ?? "it has the taint"}`,
    );
  if (inventory.offersFaulty)
    return is(
      "Unhealthy",
      "BesideFailedCard",
      `node ${node} still offers a card that has failed, and a new pod might be given that one`,
    );
  if (facts.node.spec?.unschedulable) return is("Healthy", "Cordoned", `node ${node} is cordoned`);
  return { state: "Healthy", healthy, problem: undefined };
}

function mayBeRestarting({ state = "Healthy", lifecycle }: DeviceStatus = {}, now: Date): boolean {
  if (state === "Unknown") return now.getTime() < Date.parse(lifecycle?.since ?? "") + PLUGIN_RESTART_MS;
  return state === "Healthy" || lifecycle?.reason === "NodeNotReady";
}
