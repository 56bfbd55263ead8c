import { type ReactNode, useId } from "react";
import { Area, Bar, CartesianGrid, ComposedChart, ResponsiveContainer, Tooltip, XAxis, YAxis } from "recharts";
import type { Series } from "./meter.tsx";
import { amount, exactly } from "./text.tsx";

export interface PlotProps {
  label: string;
  /** Areas go by `time`, in epoch milliseconds, and bars by `name`. */
  shape: "areas" | "bars";
  points: readonly object[];
  series: readonly Series[];
  height: number;
}

const AXIS = { tick: { fill: "var(--muted)", fontSize: 11 }, tickLine: false, axisLine: false };
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const TIP = { background: "var(--surface)", border: "1px solid var(--line)", borderRadius: 8, fontSize: 12 };

function timeFormat(points: readonly object[]): (time: number) => string {
  const [first = 0, last = 0] = [points[0], points.at(-1)].map((point) =>
    point && "time" in point ? Number(point.time) : 0,
  );
  const minutes = (last - first) / 60_000;
  const parts: Intl.DateTimeFormatOptions =
    minutes > 2880
      ? { month: "short", day: "numeric" }
      : { timeStyle: minutes > 15 ? "short" : "medium", hourCycle: "h23" };
  return (time) => new Date(time).toLocaleString(undefined, parts);
}

export default function Plot({ label, shape, points, series, height }: PlotProps): ReactNode {
  const id = useId();
  const common = ({ key, label: name, colour, stripes }: Series) =>
    ({
      dataKey: key,
      name,
      stackId: "all",
      isAnimationActive: false,
      fill: stripes === undefined ? colour : `url(#${id}${key})`,
    }) as const;
  return (
    <ResponsiveContainer height={height}>
      <ComposedChart data={points} aria-label={label} margin={{ top: 8, right: 4, bottom: 0, left: 0 }}>
        <defs>
          {series.map(({ key, colour, stripes = 0 }) => (
            <pattern
              key={key}
              id={id + key}
              width={6}
              height={6}
              patternUnits="userSpaceOnUse"
              patternTransform={`rotate(${stripes})`}
            >
              <rect width={6} height={6} fill={colour} />
              <rect width={6} height={1.5} fill="#fff8" />
            </pattern>
          ))}
        </defs>
        <CartesianGrid vertical={false} stroke="var(--line)" />
        {shape === "areas" ? (
          <XAxis {...AXIS} dataKey="time" tickFormatter={timeFormat(points)} minTickGap={56} />
        ) : (
          <XAxis {...AXIS} dataKey="name" minTickGap={24} />
        )}
        <YAxis {...AXIS} width={48} tickFormatter={(value: number) => COMPACT.format(value)} />
        <Tooltip
          contentStyle={TIP}
          itemStyle={{ color: "var(--text)", padding: 0 }}
          isAnimationActive={false}
          formatter={(value) => amount(Number(value))}
          labelFormatter={(value) => (typeof value === "number" ? exactly(value) : value)}
        />
        {series.map((each) =>
          shape === "areas" ? (
            <Area key={each.key} {...common(each)} type="stepAfter" stroke="none" fillOpacity={0.9} activeDot={false} />
          ) : (
            <Bar key={each.key} {...common(each)} maxBarSize={56} />
          ),
        )}
      </ComposedChart>
    </ResponsiveContainer>
  );
}
