import { Autocomplete } from "@mantine/core";
import { Folder } from "lucide-react";
import { type ReactNode, useContext, useState } from "react";
import { ALL_NAMESPACES, SessionContext, useNamespace, useQueryString } from "../data/address.ts";

const ALL = "All namespaces";

/** It takes any name, since most users may not list the namespaces. */
export function NamespacePicker(): ReactNode {
  const [session, namespace] = [useContext(SessionContext), useNamespace()];
  const [, change] = useQueryString();
  const [typed, setTyped] = useState<string>();
  function choose(text: string): void {
    if (text.trim()) change({ ns: text === ALL ? ALL_NAMESPACES : text.trim(), sweep: undefined });
  }
  return (
    <form
      style={{ minWidth: 0, flex: "0 1 220px" }}
      onSubmit={(event) => {
        event.preventDefault();
        choose(typed ?? "");
      }}
    >
      <Autocomplete
        aria-label="Namespace in view"
        placeholder="Namespace"
        styles={{ input: { textOverflow: "ellipsis" } }}
        leftSection={<Folder size={15} />}
        data={[...(session?.seesAll ? [ALL] : []), ...(session?.namespaces ?? [])]}
        value={typed ?? namespace ?? (session?.seesAll ? ALL : "")}
        filter={({ options }) =>
          options
            .filter(
              (each) => typed === ALL || typed === namespace || ("value" in each && each.value.includes(typed ?? "")),
            )
            .slice(0, 100)
        }
        onChange={setTyped}
        onOptionSubmit={choose}
        onFocus={(event) => event.currentTarget.select()}
        onBlur={() => setTyped(undefined)}
        comboboxProps={{ width: 220, position: "bottom-start" }}
      />
    </form>
  );
}
