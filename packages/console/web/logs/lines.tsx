import { useElementSize, useMergedRef } from "@mantine/hooks";
import { type ReactNode, useLayoutEffect, useRef, useState } from "react";
import type { Line } from "../../src/protocol.ts";
import classes from "./logs.module.css";

const LINE_HEIGHT = 20;
/** Browsers cap an element's height, Firefox at 17 million pixels. A longer log scrolls by more than a line to a line. */
const MOST_HEIGHT = 8_000_000;
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

interface Props {
  lines: readonly Line[];
  /** It stays at the end as lines are added. */
  follows: boolean;
  setFollows: (follows: boolean) => void;
}

/** Draws only the lines in view. A virtualizer would keep a position for each of a million. */
export function Lines({ lines, follows, setFollows }: Props): ReactNode {
  const view = useRef<HTMLDivElement>(null);
  const { ref: sized, height } = useElementSize();
  const [top, setTop] = useState(0);
  const fit = Math.max(Math.floor(height / LINE_HEIGHT), 1);
  const hidden = Math.max(lines.length - fit, 0);
  const range = Math.min(hidden * LINE_HEIGHT, MOST_HEIGHT);
  const first = follows ? hidden : Math.min(Math.round((hidden * top) / (range || 1)), hidden);
  /** The last position that this component itself scrolled to. */
  const placed = useRef(0);

  useLayoutEffect(() => {
    if (!follows || !view.current || (view.current.scrollTop < placed.current - LINE_HEIGHT && placed.current <= range))
      return;
    view.current.scrollTop = range;
    placed.current = view.current.scrollTop;
  }, [follows, range, height]);

  function onScroll(): void {
    const position = view.current?.scrollTop ?? 0;
    const isAtEnd = position >= Math.min(follows ? placed.current : range, range) - 2;
    if (!isAtEnd) placed.current = 0;
    setTop(position);
    setFollows(isAtEnd);
  }

  return (
    <div
      ref={useMergedRef(view, sized)}
      className={classes.view}
      role="log"
      aria-live="off"
      aria-label="Log"
      tabIndex={0}
      onScroll={onScroll}
    >
      <div style={{ height: range + height }}>
        <div className={classes.lines} style={{ height }}>
          {lines.slice(first, first + fit).map(([time, replica, text], i) => (
            <div key={first + i}>
              <span>{CLOCK.format(time)}</span>
              <span>{replica}</span>
              {text}
            </div>
          ))}
        </div>
      </div>
    </div>
  );
}
