// Draws docs/queue-size.svg from what `npm run bench -- --json` prints for the three sizes of gpu-queue.
import { readFileSync } from "node:fs";
import type { Figures } from "./measure.ts";

const [WIDTH, HEIGHT] = [400, 280];
const AREA = { left: 55, right: 325, top: 40, bottom: 220 };
const COLOURS = ["#0969da", "#bc4c00", "#1a7f37"];

const results: Record<string, { Remuda: Figures }> = JSON.parse(readFileSync(0, "utf8"));
const sizes = Object.values(results)
  .map(({ Remuda }) => Remuda)
  .sort((a, b) => a.waiting! - b.waiting!);

const text = (x: number, y: number, content: string | number, attributes = "") =>
  `<text x="${x.toFixed(0)}" y="${y.toFixed(0)}" ${attributes}>${content.toLocaleString("en")}</text>`;

/** On a logarithmic scale. */
function xOf({ waiting }: Figures) {
  const [least, most] = [sizes[0]!.waiting!, sizes.at(-1)!.waiting!];
  return AREA.left + 20 + ((AREA.right - AREA.left - 20) * Math.log(waiting! / least)) / Math.log(most / least);
}

/** `series` gives each line's label, and the name of its figure. */
function panel(title: string, series: Record<string, string>) {
  const highest = Math.max(...sizes.flatMap((figures) => Object.values(series).map((key) => figures[key]!)));
  const step = Math.ceil(highest / 4 / 50) * 50;
  const yOf = (value: number) => AREA.bottom - ((AREA.bottom - AREA.top) * value) / (4 * step);

  const grid = [0, 1, 2, 3, 4].flatMap((i) => [
    `<path d="M${AREA.left} ${yOf(i * step)}H${AREA.right}" stroke="#d0d7de"/>`,
    text(AREA.left - 8, yOf(i * step) + 4, i * step, 'text-anchor="end"'),
  ]);
  const ticks = sizes.flatMap((figures) =>
    ["nodes", "waiting"].map((key, row) => {
      const label = `${figures[key]!.toLocaleString("en")} ${key}`;
      return text(xOf(figures), AREA.bottom + 20 + 16 * row, label, 'text-anchor="middle"');
    }),
  );
  const lines = Object.entries(series).flatMap(([label, key], i) => {
    const points = sizes.map((figures) => [Math.round(xOf(figures)), Math.round(yOf(figures[key]!))] as const);
    return [
      `<polyline points="${points.join(" ")}" fill="none" stroke="${COLOURS[i]}" stroke-width="2"/>`,
      ...points.map(([x, y]) => `<circle cx="${x}" cy="${y}" r="3" fill="${COLOURS[i]}"/>`),
      text(AREA.left + 8 + 60 * i, AREA.top + 18, label, `fill="${COLOURS[i]}"`),
    ];
  });
  return [text(AREA.left, 22, title, 'font-weight="bold"'), ...grid, ...ticks, ...lines].join("\n");
}

const time = panel("From an exit to the next admission, ms", {
  longest: "booked again, longest ms",
  median: "booked again, median ms",
});
const memory = panel("Peak memory, MB", { gpu: "gpu peak MB", watcher: "watcher peak MB", NATS: "NATS peak MB" });
console.log(`<svg xmlns="http://www.w3.org/2000/svg" width="${2 * WIDTH}" height="${HEIGHT}" font-family="sans-serif" font-size="12">
<title>Time and memory against the size of the queue</title>
<rect width="100%" height="100%" fill="white"/>
${time}
<g transform="translate(${WIDTH})">
${memory}
</g>
</svg>`);
