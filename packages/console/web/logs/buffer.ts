import type { Line } from "../../src/protocol.ts";

/** A tab's memory is limited, so past either of these the oldest tenth of the lines goes. */
const MOST = { lines: 2_000_000, characters: 300_000_000 };

/** The lines of several ranks in order of time, and those of them that have some text. */
export class LogBuffer {
  lines: Line[] = [];
  dropped = 0;
  private characters = 0;
  private needle = "";
  private found: Line[] = [];

  constructor(private readonly most = MOST) {}

  get shown(): readonly Line[] {
    return this.needle ? this.found : this.lines;
  }

  add(batch: readonly Line[]): void {
    mergeInto(this.lines, batch);
    if (this.needle) mergeInto(this.found, this.matching(batch));
    this.characters += sizeOf(batch);
    if (this.lines.length <= this.most.lines && this.characters <= this.most.characters) return;
    const gone = this.lines.splice(0, Math.ceil(this.lines.length / 10));
    this.dropped += gone.length;
    this.characters -= sizeOf(gone);
    this.found.splice(0, this.needle ? this.matching(gone).length : 0);
  }

  /** In any case. With no text, every line is shown. */
  filter(text: string): void {
    if (text === this.needle) return;
    this.needle = text;
    this.found = text ? this.matching(this.lines) : [];
  }

  private matching(lines: readonly Line[]): Line[] {
    const pattern = new RegExp(this.needle.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
    return lines.filter(([, , text]) => pattern.test(text));
  }
}

function sizeOf(lines: readonly Line[]): number {
  return lines.reduce((sum, [, , text]) => sum + text.length, 0);
}

/** Merges from the end, so that it moves only the lines that are later than the batch's earliest. Equal times keep their order. */
function mergeInto(lines: Line[], batch: readonly Line[]): void {
  const sorted = batch.toSorted((a, b) => a[0] - b[0]);
  let old = lines.length - 1;
  for (const line of sorted) lines.push(line);
  let free = lines.length - 1;
  for (const line of sorted.reverse()) {
    for (let later = lines[old]; later && later[0] > line[0]; later = lines[--old]) lines[free--] = later;
    lines[free--] = line;
  }
}
