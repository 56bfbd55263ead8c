import { Input, SegmentedControl, SimpleGrid, Stack, Textarea, TextInput } from "@mantine/core";
import type { ReactNode } from "react";
import type { Form } from "../../../src/actions/form.ts";

interface Props {
  form: Form;
  errors: Record<string, string>;
  change: (form: Form) => void;
}

export const MONOSPACE = { input: { fontFamily: "var(--mantine-font-family-monospace)" } };
const LESS_USUAL = ["gpuModel", "cpu", "memory", "priority", "retries", "env", "sweep"] as const;

export function Fields({ form, errors, change }: Props): ReactNode {
  const bound = (key: keyof Form, label: string, placeholder: string) => ({
    label,
    placeholder,
    value: form[key] ?? "",
    error: errors[key],
    spellCheck: false,
    autoCapitalize: "off",
    onChange: (event: { currentTarget: { value: string } }) => change({ ...form, [key]: event.currentTarget.value }),
  });
  return (
    <Stack gap="sm">
      <TextInput
        {...bound("command", "Command", "python -m train --epochs 3")}
        withAsterisk
        styles={MONOSPACE}
        description="The code must be in the image. To send a folder, use remuda run."
      />
      <TextInput {...bound("image", "Image", "PyTorch's or Ray's own, unless given")} />
      <SimpleGrid cols={{ base: 1, xs: 2 }} spacing="sm">
        <TextInput {...bound("name", "Name", "Made up from the command")} />
        <Input.Wrapper label="Kind" labelElement="div">
          <SegmentedControl
            fullWidth
            aria-label="Kind"
            data={[
              { value: "false", label: "TrainJob" },
              { value: "true", label: "RayJob" },
            ]}
            value={form.ray ?? "false"}
            onChange={(ray) => change({ ...form, ray })}
          />
        </Input.Wrapper>
      </SimpleGrid>
      <SimpleGrid cols={{ base: 1, xs: 3 }} spacing="sm">
        <TextInput {...bound("nodes", "Nodes", "1")} inputMode="numeric" />
        <TextInput {...bound("gpus", "GPUs on each", "None; 0.5 is a share")} inputMode="decimal" />
        <TextInput {...bound("timeLimit", "Time limit", "Such as 12h")} />
      </SimpleGrid>
      <details
        ref={(details) => {
          if (details && LESS_USUAL.some((key) => errors[key])) details.open = true;
        }}
      >
        <summary style={{ cursor: "pointer", padding: "4px 0" }}>More settings</summary>
        <SimpleGrid cols={{ base: 1, xs: 3 }} spacing="sm" my="sm">
          <TextInput {...bound("gpuModel", "GPU model", "Such as H100")} />
          <TextInput {...bound("cpu", "Cores on each", "Such as 8")} />
          <TextInput {...bound("memory", "Memory on each", "Such as 64Gi")} />
          <TextInput {...bound("priority", "Priority class", "The default")} />
          <TextInput {...bound("retries", "Retries", "0")} inputMode="numeric" />
        </SimpleGrid>
        <Stack gap="sm">
          <Textarea
            {...bound("env", "Environment", "KEY=value, one to a line")}
            rows={2}
            resize="vertical"
            styles={MONOSPACE}
          />
          <Textarea
            {...bound("sweep", "Sweep", "lr=1e-3,3e-4")}
            rows={2}
            resize="vertical"
            styles={MONOSPACE}
            description="One parameter to a line. Write {lr} where its value goes."
          />
        </Stack>
      </details>
    </Stack>
  );
}
