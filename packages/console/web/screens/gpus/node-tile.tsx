import type { MappedCard, MappedNode } from "@remuda/client";
import { Ban, Lock, ShieldAlert } from "lucide-react";
import { memo, type ReactNode } from "react";
import { Badge } from "../../parts/badge.tsx";
import type { Look, Painter } from "./colouring.ts";
import classes from "./gpus.module.css";

export type Choose = (node: string, card?: number) => void;

export function tileHeight(cards: number): number {
  return 40 + 29 * Math.ceil(cards / 8);
}

/** A share fills as much of the card as it takes. */
export function backgroundOf({ fill }: Look, used: number): string {
  return used > 0 && used < 1 ? `linear-gradient(to top, ${fill} ${100 * used}%, transparent 0)` : fill;
}

export function NodeFlag({ node: { quarantined, cordoned, heldFor } }: { node: MappedNode }): ReactNode {
  if (quarantined)
    return (
      <Badge tone="bad" icon={ShieldAlert}>
        Set aside
      </Badge>
    );
  if (cordoned)
    return (
      <Badge tone="warn" icon={Ban}>
        Cordoned
      </Badge>
    );
  return (
    heldFor.length > 0 && (
      <Badge tone="accent" icon={Lock}>
        Held
      </Badge>
    )
  );
}

function describe({ index, used, users }: MappedCard, { meaning }: Look): string {
  const share = used > 0 && used < 1 && `${Math.round(100 * used)}% booked`;
  return `Card ${index}: ${[meaning, share, ...new Set(users.map(({ name }) => name))].filter(Boolean).join(", ")}`;
}

/** The keyboard stops once at each node, whose panel then lists every card. */
export const NodeTile = memo(function NodeTile({
  node,
  paint,
  choose,
}: {
  node: MappedNode;
  paint: Painter;
  choose: Choose;
}): ReactNode {
  const { name, cards, heldFor, cordoned, quarantined } = node;
  const isFlagged = cordoned || quarantined || heldFor.length > 0;
  return (
    <div className={classes.node} role="group" aria-label={name} data-held={heldFor.length > 0 || undefined}>
      <div className={classes.name}>
        <button type="button" title={name} onClick={() => choose(name)}>
          {name}
        </button>
        {isFlagged ? (
          <NodeFlag node={node} />
        ) : (
          <span title={cards[0]?.model}>{cards[0]?.model?.replace(/^NVIDIA[- ]/, "")}</span>
        )}
      </div>
      <div className={classes.cards}>
        {cards.map((card) => {
          const look = paint(card);
          return (
            <button
              key={card.name}
              type="button"
              tabIndex={-1}
              className={classes.card}
              style={{ background: backgroundOf(look, card.used) }}
              title={describe(card, look)}
              aria-label={describe(card, look)}
              onClick={() => choose(name, card.index)}
              data-mark={look.mark}
            />
          );
        })}
      </div>
    </div>
  );
});
