import { NativeSelect, TextInput, type TextInputProps } from "@mantine/core";
import { useDebouncedCallback } from "@mantine/hooks";
import { type ReactNode, useState } from "react";
import { useQueryString } from "../data/address.ts";

/** A text field whose value is one parameter of the address. */
export function QueryInput({ name, ...props }: TextInputProps & { name: string }): ReactNode {
  const [query, change] = useQueryString();
  const [typed, setTyped] = useState<string>();
  const commit = useDebouncedCallback((text: string) => {
    change({ [name]: text }, { replace: true });
    setTyped(undefined);
  }, 200);
  return (
    <TextInput
      {...props}
      value={typed ?? query[name] ?? ""}
      onBlur={() => commit.flush()}
      onChange={({ currentTarget: { value } }) => {
        setTyped(value);
        commit(value);
      }}
    />
  );
}

/** A filter whose value is one parameter of the address. `any` is the choice that leaves it out. */
export function QuerySelect({
  name,
  label,
  any,
  values,
}: {
  name: string;
  label: string;
  any: string;
  values: readonly string[];
}): ReactNode {
  const [{ [name]: chosen = "" }, change] = useQueryString();
  const data = [...new Set(["", ...values, chosen])].map((value) => ({ value, label: value || any }));
  return (
    <NativeSelect
      aria-label={label}
      data={data}
      value={chosen}
      maw={190}
      onChange={(event) => change({ [name]: event.currentTarget.value })}
    />
  );
}
