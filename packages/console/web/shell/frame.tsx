import {
  ActionIcon,
  AppShell,
  Box,
  Burger,
  Button,
  Group,
  Stack,
  Text,
  useComputedColorScheme,
  useMantineColorScheme,
} from "@mantine/core";
import { useDidUpdate, useDisclosure, useMediaQuery } from "@mantine/hooks";
import { ChartColumn, FlaskConical, Gauge, Grid3x3, List, ListOrdered, Moon, Plus, Sun } from "lucide-react";
import { type ReactNode, useContext, useRef } from "react";
import { NavLink, useLocation } from "react-router";
import { SessionContext, useLinks } from "../data/address.ts";
import { live } from "../data/live.ts";
import { keepBearerToken, readToken } from "../data/token.ts";
import logo from "../logo.svg";
import { Badge } from "../parts/badge.tsx";
import { Crashes } from "./crashes.tsx";
import { NamespacePicker } from "./namespace-picker.tsx";
import { LiveBadge, OutageNotice, useOutage } from "./outage.tsx";
import classes from "./shell.module.css";

const SCREENS = [
  ["/", "Overview", Gauge],
  ["/gpus", "GPUs", Grid3x3],
  ["/queues", "Queues", ListOrdered],
  ["/workloads", "Workloads", List],
  ["/submit", "Submit", Plus],
  ["/usage", "Usage", ChartColumn],
] as const;

export function Frame({ children }: { children: ReactNode }): ReactNode {
  const session = useContext(SessionContext);
  const [isOpen, menu] = useDisclosure();
  const isNarrow = useMediaQuery("(max-width: 47.99em)");
  const [links, outage, { pathname }] = [useLinks(), useOutage(), useLocation()];
  const main = useRef<HTMLElement>(null);
  useDidUpdate(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [pathname]);

  return (
    <AppShell
      header={{ height: 56 }}
      navbar={{ width: 184, breakpoint: "sm", collapsed: { mobile: !isOpen } }}
      padding={{ base: "sm", sm: "lg" }}
      transitionDuration={0}
    >
      <AppShell.Header>
        <a href="#main" className={classes.skip}>
          Skip to the content
        </a>
        <Group h="100%" px="sm" gap="xs" wrap="nowrap">
          <Burger
            opened={isOpen}
            onClick={menu.toggle}
            hiddenFrom="sm"
            size="sm"
            aria-label="Menu"
            aria-expanded={isOpen}
          />
          <Group gap={8} w={170} pl={6} wrap="nowrap" visibleFrom="sm" flex="none">
            <img src={logo} alt="" width={26} height={26} />
            <Text fw={700} size="lg">
              Remuda
            </Text>
          </Group>
          <NamespacePicker />
          <Group gap="xs" ml="auto" wrap="nowrap" flex="none">
            {session?.simulated && (
              <span title="The nodes, the cards and the work are simulated. No workload code runs.">
                <Badge tone="warn" icon={FlaskConical}>
                  Simulated
                </Badge>
              </span>
            )}
            <LiveBadge outage={outage} />
            <SchemeSwitch />
          </Group>
        </Group>
      </AppShell.Header>
      <AppShell.Navbar p="xs" inert={isNarrow && !isOpen} aria-label="Screens">
        <Stack gap={2}>
          {SCREENS.map(([path, title, Icon]) => (
            <NavLink key={path} to={links.to(path)} end={path === "/"} className={classes.link} onClick={menu.close}>
              <Icon size={17} />
              {title}
            </NavLink>
          ))}
        </Stack>
        {session?.user && (
          <Box mt="auto" p="xs">
            <Text size="xs" c="dimmed">
              Signed in as
            </Text>
            <Text size="sm" style={{ overflowWrap: "anywhere" }}>
              {session.user}
            </Text>
            {session.mode === "token" && readToken() && (
              <Button variant="default" size="xs" mt="xs" onClick={signOut}>
                Sign out
              </Button>
            )}
          </Box>
        )}
      </AppShell.Navbar>
      <AppShell.Main id="main" ref={main} tabIndex={-1} style={{ outline: "none" }}>
        <Box maw={1600} mx="auto">
          {outage && (
            <div className={classes.outage}>
              <OutageNotice outage={outage} />
            </div>
          )}
          <Crashes key={pathname}>{children}</Crashes>
        </Box>
      </AppShell.Main>
    </AppShell>
  );
}

function signOut(): void {
  keepBearerToken(undefined);
  live.connect();
}

function SchemeSwitch(): ReactNode {
  const { setColorScheme } = useMantineColorScheme();
  const other = useComputedColorScheme() === "dark" ? "light" : "dark";
  return (
    <ActionIcon variant="default" size={32} aria-label={`Use the ${other} theme`} onClick={() => setColorScheme(other)}>
      {other === "dark" ? <Moon size={16} /> : <Sun size={16} />}
    </ActionIcon>
  );
}
