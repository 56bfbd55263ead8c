// What a screen shows in place of its data.
import { Loader, Stack, Text } from "@mantine/core";
import { Inbox, Lock, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import type { Failure } from "../../src/protocol.ts";
import type { Viewed } from "../data/use-view.ts";
import { Notice } from "./notice.tsx";
import { Prose } from "./text.tsx";

export function Empty({
  icon: Icon = Inbox,
  title,
  children,
}: {
  icon?: LucideIcon;
  title: string;
  children?: ReactNode;
}): ReactNode {
  return (
    <Stack align="center" gap={4} py="xl" px="md" ta="center">
      <Icon size={24} color="var(--muted)" />
      <Text fw={600}>{title}</Text>
      {children && (
        <Text c="dimmed" size="sm" maw={460}>
          {children}
        </Text>
      )}
    </Stack>
  );
}

export function Loading({ what }: { what: string }): ReactNode {
  return (
    <Stack align="center" gap="xs" py={56} role="status" aria-busy>
      <Loader size="sm" />
      <Text c="dimmed" size="sm">
        Loading {what}…
      </Text>
    </Stack>
  );
}

const ADVICE: Record<Failure["kind"], [title: string, advice: string]> = {
  signIn: ["You are not signed in", "Load the page again to sign in."],
  credentials: ["The API server refuses your credentials", "Sign in to the cluster again, as you do for `kubectl`."],
  forbidden: [
    "You do not have the rights for this",
    "Choose a namespace of your own at the top, or ask an administrator for a role in this one.",
  ],
  notFound: ["Not found", "Check the name and the namespace. It appears here as soon as it exists."],
  unreachable: ["The API server cannot be reached", "Check your network or VPN. The console keeps trying."],
  invalid: ["That is not valid", ""],
  other: ["That did not work", ""],
};

export function Failed({ failure, ifForbidden }: { failure: Failure; ifForbidden?: ReactNode }): ReactNode {
  const [title, advice] = ADVICE[failure.kind];
  const isForbidden = failure.kind === "forbidden";
  return (
    <Notice tone={isForbidden ? "warn" : "bad"} title={title} role="alert" {...(isForbidden && { icon: Lock })}>
      <Text size="sm">{failure.message}</Text>
      <Text size="sm" mt={4}>
        {(isForbidden && ifForbidden) || <Prose text={advice} />}
      </Text>
    </Notice>
  );
}

interface Props<Value> {
  of: Viewed<Value>;
  what: string;
  ifForbidden?: ReactNode;
  children: (value: Value) => ReactNode;
}

export function Loaded<Value>({ of: { value, failure }, what, ifForbidden, children }: Props<Value>): ReactNode {
  if (failure) return <Failed failure={failure} ifForbidden={ifForbidden} />;
  return value ? children(value) : <Loading what={what} />;
}
