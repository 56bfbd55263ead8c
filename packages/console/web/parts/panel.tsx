import { Box, Group, Title } from "@mantine/core";
import { type ReactNode, useId } from "react";
import classes from "./parts.module.css";

interface Props {
  title?: string;
  /** Beside the title. */
  aside?: ReactNode;
  /** Its content reaches the edges, as a table's does. */
  flush?: boolean;
  children: ReactNode;
}

export function Panel({ title, aside, flush, children }: Props): ReactNode {
  const id = useId();
  return (
    <section className={classes.panel} aria-labelledby={title && id}>
      {title && (
        <Group justify="space-between" px="md" py="xs" mih={48} gap="xs">
          <Title order={2} id={id}>
            {title}
          </Title>
          {aside}
        </Group>
      )}
      {flush ? (
        children
      ) : (
        <Box p="md" pt={title ? 0 : "md"}>
          {children}
        </Box>
      )}
    </section>
  );
}

/** Rows that fill a flush panel. */
export function Rows({ children }: { children: ReactNode }): ReactNode {
  return <ul className={classes.list}>{children}</ul>;
}
