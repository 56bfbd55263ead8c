import type { MappedCard } from "@remuda/client";

export const COLOURINGS = { team: "Team", utilisation: "Utilisation", health: "Health" };
export type Colouring = keyof typeof COLOURINGS;

/** How a card is drawn. The mark says in letters what the fill says in colour. */
export interface Look {
  mark: string;
  fill: string;
  meaning: string;
}

export type Painter = (card: MappedCard) => Look;

const tinted = (hue: number, chroma = 0.11): string => `oklch(var(--fill) ${chroma} ${hue})`;
const FREE: Look = { mark: "", fill: "transparent", meaning: "Free" };
const FAILED: Look = { mark: "✕", fill: tinted(25, 0.15), meaning: "Failed or offline" };
const CLOSED: Look = { mark: "–", fill: "var(--tint)", meaning: "Its node takes no new work" };
const IDLE: Look = { mark: "id", fill: tinted(80, 0.13), meaning: "Idle" };
const UNMEASURED: Look = { mark: "?", fill: "var(--tint)", meaning: "In use, not measured" };
const HEALTHY: Look = { mark: "✓", fill: tinted(155, 0.07), meaning: "Healthy" };
const SEVERAL: Look = { mark: "+", fill: tinted(270, 0.02), meaning: "Several teams" };
/** None is near the red of a failure. */
const HUES = [262, 165, 85, 320, 215, 125, 55, 292];

/** A team is a queue, or the namespace of what is in none. */
export function teamsOf({ users }: MappedCard): string[] {
  return [...new Set(users.map(({ queue, namespace }) => queue ?? namespace))];
}

/** `Vi` for vision and `Ta` for team-a, or the first letter and a number where that is taken. */
function looksOf(teams: readonly string[]): Map<string, Look> {
  const taken = new Set<string>();
  return new Map(
    teams.map((team, i) => {
      const [first = "", last = ""] = [team[0], /\d{1,2}$|(?<=-)[a-z](?=[^-]*$)/.exec(team)?.[0] ?? team[1]];
      let mark = first.toUpperCase() + last;
      for (let n = 2; taken.has(mark); n++) mark = first.toUpperCase() + n;
      taken.add(mark);
      return [team, { mark, fill: tinted(HUES[i % HUES.length] ?? 0), meaning: team }];
    }),
  );
}

function busy(percent: number): Look {
  return {
    mark: String(percent),
    fill: `color-mix(in oklab, ${tinted(262, 0.13)} ${15 + 0.85 * percent}%, var(--surface))`,
    meaning: `${percent}% busy`,
  };
}

export function painting(colouring: Colouring, teams: readonly string[]): { paint: Painter; legend: Look[] } {
  const byTeam = looksOf(teams);
  const inUse: Record<Colouring, Painter> = {
    health: () => HEALTHY,
    utilisation: ({ use, measured }) =>
      use === "idle"
        ? IDLE
        : measured?.utilizationPercent === undefined
          ? UNMEASURED
          : busy(measured.utilizationPercent),
    team(card) {
      const [team = "", other] = teamsOf(card);
      return other ? SEVERAL : (byTeam.get(team) ?? UNMEASURED);
    },
  };
  const legends = {
    team: [...byTeam.values(), SEVERAL, FREE],
    utilisation: [busy(10), busy(50), busy(95), IDLE, UNMEASURED, FREE],
    health: [HEALTHY],
  };
  function paint(card: MappedCard): Look {
    if (card.use === "out") return card.state === "Healthy" ? CLOSED : FAILED;
    return card.use === "free" && colouring !== "health" ? FREE : inUse[colouring](card);
  }
  return { paint, legend: [...legends[colouring], FAILED, CLOSED] };
}
