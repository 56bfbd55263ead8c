import { Button, SimpleGrid, Stack, Tabs, Textarea, TextInput } from "@mantine/core";
import { ClipboardCheck } from "lucide-react";
import { type ReactNode, useContext, useEffect, useRef, useState } from "react";
import { useNavigate } from "react-router";
import type { Form } from "../../../src/actions/form.ts";
import { SessionContext, useLinks, useNamespace, useQueryString } from "../../data/address.ts";
import { useAction } from "../../data/use-action.ts";
import { Page } from "../../parts/page.tsx";
import { Panel } from "../../parts/panel.tsx";
import { Empty, Failed } from "../../parts/states.tsx";
import { Answer } from "./answer.tsx";
import { Fields, MONOSPACE } from "./fields.tsx";

export function SubmitScreen(): ReactNode {
  const [{ as }, changeQuery] = useQueryString();
  const [session, inView, links, navigate] = [useContext(SessionContext), useNamespace(), useLinks(), useNavigate()];
  const [typedNamespace, setNamespace] = useState<string>();
  const [form, setForm] = useState<Form>({});
  const [yaml, setYaml] = useState("");
  const [dryRun, submit] = [useAction("dryRun"), useAction("submit")];

  const tab = as === "yaml" ? as : "form";
  const namespace = typedNamespace ?? inView ?? session?.namespace ?? "";
  const request = tab === "yaml" ? { namespace, yaml } : { namespace, form };
  // An answer holds only for what was checked.
  const answer = JSON.stringify(dryRun.variables) === JSON.stringify(request) ? dryRun.data : undefined;
  const failure = submit.error ?? dryRun.error;
  const errors = failure?.fields ?? {};

  const fields = useRef<HTMLFormElement>(null);
  useEffect(() => fields.current?.querySelector<HTMLElement>('[aria-invalid="true"]')?.focus(), [failure]);

  function check(): void {
    submit.reset();
    dryRun.mutate(request);
  }
  function send(): void {
    const named = { ...request, form: { ...form, name: answer?.name } };
    submit.mutate(named, { onSuccess: (created) => void navigate(links.workload(created)) });
  }

  return (
    <Page title="Submit" about="Check a job against the cluster, and then send it">
      <SimpleGrid cols={{ base: 1, lg: 2 }} style={{ alignItems: "start" }}>
        <Panel>
          <Tabs value={tab} onChange={(value) => changeQuery({ as: value === "yaml" ? value : undefined })}>
            <Tabs.List mb="md">
              <Tabs.Tab value="form">Form</Tabs.Tab>
              <Tabs.Tab value="yaml">YAML</Tabs.Tab>
            </Tabs.List>
            <Tabs.Panel value={tab}>
              <form
                ref={fields}
                noValidate
                onSubmit={(event) => {
                  event.preventDefault();
                  check();
                }}
              >
                <Stack gap="sm">
                  <TextInput
                    label="Namespace"
                    withAsterisk
                    list="namespaces"
                    autoCapitalize="off"
                    value={namespace}
                    error={errors.namespace}
                    onChange={(event) => setNamespace(event.currentTarget.value)}
                  />
                  <datalist id="namespaces">
                    {session?.namespaces.map((name) => (
                      <option key={name} value={name} />
                    ))}
                  </datalist>
                  {tab === "form" ? (
                    <Fields form={form} errors={errors} change={setForm} />
                  ) : (
                    <Textarea
                      label="Manifests"
                      description="Any kind that Remuda runs, with what it depends on. A namespace in the YAML counts."
                      placeholder={"apiVersion: trainer.kubeflow.org/v1alpha1\nkind: TrainJob\n…"}
                      rows={18}
                      resize="vertical"
                      spellCheck={false}
                      wrap="off"
                      styles={MONOSPACE}
                      value={yaml}
                      error={errors.yaml}
                      onChange={(event) => setYaml(event.currentTarget.value)}
                    />
                  )}
                  <Button
                    type="submit"
                    variant={answer ? "default" : "filled"}
                    loading={dryRun.isPending}
                    style={{ alignSelf: "flex-start" }}
                  >
                    Check
                  </Button>
                </Stack>
              </form>
            </Tabs.Panel>
          </Tabs>
        </Panel>
        <Panel title="Dry run">
          <Stack gap="sm">
            {answer && <Answer {...answer} />}
            {failure && !failure.fields && (
              <Failed failure={failure} ifForbidden="Name a namespace in which you have the edit role." />
            )}
            {!answer && !(failure && !failure.fields) && (
              <Empty icon={ClipboardCheck} title={failure ? "Correct the marked fields" : "Not checked yet"}>
                Check asks the API server whether it accepts the job, and the queue whether it would start.
              </Empty>
            )}
            <Button disabled={!answer} loading={submit.isPending} onClick={send} style={{ alignSelf: "flex-start" }}>
              Submit
            </Button>
          </Stack>
        </Panel>
      </SimpleGrid>
    </Page>
  );
}
