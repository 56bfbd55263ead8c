import { Button, Modal, Stack, Text } from "@mantine/core";
import { ExternalLink } from "lucide-react";
import type { ReactNode } from "react";
import type { WorkloadRef } from "../../../src/views/view.ts";
import { useAction } from "../../data/use-action.ts";
import { Loaded } from "../../parts/states.tsx";
import { CodeBlock } from "../../parts/text.tsx";

export function RayDashboard({ target }: { target: WorkloadRef }): ReactNode {
  const way = useAction("rayDashboard");
  return (
    <>
      <Button variant="default" leftSection={<ExternalLink size={15} />} onClick={() => way.mutate(target)}>
        Ray dashboard
      </Button>
      <Modal
        opened={!way.isIdle}
        onClose={way.reset}
        centered
        size="lg"
        title={<b>Ray's dashboard</b>}
        closeButtonProps={{ "aria-label": "Close" }}
        transitionProps={{ duration: 0 }}
      >
        <Loaded of={{ value: way.data, failure: way.error ?? undefined }} what="the way there">
          {({ hostname, command }) => (
            <Stack gap="sm">
              <Text>It is served by the workload's own code, so it is kept apart from the console.</Text>
              {hostname && (
                <Button
                  component="a"
                  href={`http://${hostname}:${location.port}/`}
                  target="_blank"
                  rel="noopener noreferrer"
                  rightSection={<ExternalLink size={15} />}
                >
                  Open it for reading
                </Button>
              )}
              <Text>
                {hostname ? "To change things in it, or if it needs a token, run" : "Run"} this and open
                http://localhost:8265:
              </Text>
              <CodeBlock label="Command">{command}</CodeBlock>
            </Stack>
          )}
        </Loaded>
      </Modal>
    </>
  );
}
