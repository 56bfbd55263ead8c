import { Group, NativeSelect } from "@mantine/core";
import type { ReactNode } from "react";
import { useQueryString } from "../../data/address.ts";
import { QueryInput } from "../../parts/query-input.tsx";

const options = (labels: Record<string, string>): { value: string; label: string }[] =>
  Object.entries(labels).map(([value, label]) => ({ value, label }));

export const KEY_TITLES: Record<string, string> = {
  queue: "Team (queue)",
  namespace: "Namespace",
  user: "User",
  model: "GPU model",
  workload: "Workload",
  day: "Day",
  month: "Month",
  label: "Label",
};
const PERIODS = {
  "24h": "Last 24 hours",
  "7d": "Last 7 days",
  "30d": "Last 30 days",
  "90d": "Last 90 days",
  dates: "Between dates",
};

export function Choices({ errors }: { errors: Record<string, string> }): ReactNode {
  const [{ period = "7d", by = "queue", then = "" }, change] = useQueryString();
  const select = (name: string, label: string, value: string, labels: Record<string, string>): ReactNode => (
    <NativeSelect
      label={label}
      value={value}
      data={options({ ...labels, [value]: labels[value] ?? value })}
      error={errors[name]}
      onChange={(event) => change({ [name]: event.currentTarget.value })}
    />
  );
  return (
    <Group gap="xs" align="flex-start">
      {select("period", "Period", period, PERIODS)}
      {period === "dates" && (
        <>
          <QueryInput name="from" type="date" label="From" error={errors.from} />
          <QueryInput name="until" type="date" label="Until, not counting" error={errors.until} />
        </>
      )}
      {select("by", "By", by, KEY_TITLES)}
      {select("then", "Then by", then, { "": "Nothing", ...KEY_TITLES })}
      {[by, then].includes("label") && (
        <QueryInput name="label" label="Label's key" placeholder="cost-centre" w={160} />
      )}
      <QueryInput name="zone" label="Time zone" placeholder="UTC" w={140} error={errors.zone} />
      <QueryInput
        name="prices"
        label="Price of a GPU hour"
        placeholder="H100=4.20, default=1"
        flex="1 1 200px"
        error={errors.prices}
      />
    </Group>
  );
}
