import { Button, Center, Group, PasswordInput, Stack, Text, Title } from "@mantine/core";
import { type ReactNode, useState } from "react";
import type { SignInMode } from "../../src/protocol.ts";
import { live } from "../data/live.ts";
import { keepBearerToken } from "../data/token.ts";
import logo from "../logo.svg";
import { Panel } from "../parts/panel.tsx";
import { Prose } from "../parts/text.tsx";

const ADVICE = {
  local:
    "Open the whole address that `remuda console` or `remuda up` printed, with its `#token`. Each start prints a new one.",
  proxy: "Open the console at the address that your administrator gave you, or tell them of this message.",
  token:
    "Paste a token of this cluster, such as your OIDC ID token or one from `kubectl create token`. You act with its rights, and it is kept only in this tab.",
};

export function SignIn({ mode, message }: { mode: SignInMode; message: string }): ReactNode {
  return (
    <Center component="main" mih="100vh" p="md">
      <Panel>
        <Stack maw={400} p="xs">
          <Group gap="xs">
            <img src={logo} alt="" width={28} height={28} />
            <Title order={1}>Sign in to Remuda</Title>
          </Group>
          {mode !== "token" && <Text fw={600}>{message}</Text>}
          <Text>
            <Prose text={ADVICE[mode]} />
          </Text>
          {mode === "token" && <TokenForm error={message} />}
        </Stack>
      </Panel>
    </Center>
  );
}

function TokenForm({ error }: { error: string }): ReactNode {
  const [token, setToken] = useState("");
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        keepBearerToken(token.trim());
        live.connect();
      }}
    >
      <PasswordInput
        label="Token"
        autoComplete="off"
        value={token}
        error={error}
        onChange={(event) => setToken(event.currentTarget.value)}
      />
      <Button type="submit" mt="md" fullWidth>
        Sign in
      </Button>
    </form>
  );
}
