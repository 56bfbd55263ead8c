import { type ReactNode, useContext, useEffect } from "react";
import { Link, Route, Routes } from "react-router";
import { SessionContext, useNamespace } from "../data/address.ts";
import { useStatus } from "../data/live.ts";
import { queryClient, useView } from "../data/use-view.ts";
import { Page } from "../parts/page.tsx";
import { Panel } from "../parts/panel.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { GpusScreen } from "../screens/gpus/gpus.tsx";
import { OverviewScreen } from "../screens/overview/overview.tsx";
import { QueuesScreen } from "../screens/queues/queues.tsx";
import { SubmitScreen } from "../screens/submit/submit.tsx";
import { UsageScreen } from "../screens/usage/usage.tsx";
import { WorkloadScreen } from "../screens/workload/workload.tsx";
import { WorkloadsScreen } from "../screens/workloads/workloads.tsx";
import { Frame } from "./frame.tsx";
import { SignIn } from "./sign-in.tsx";
import { useLast } from "./use-last.ts";

export function App(): ReactNode {
  const status = useStatus();
  // The next person to sign in must see nothing of the last one's.
  useEffect(() => {
    if (status.is === "refused") queryClient.clear();
  }, [status]);
  return status.is === "refused" ? <SignIn {...status} /> : <SignedIn />;
}

function SignedIn(): ReactNode {
  const viewed = useView("session", {});
  // An outage must not take away the screen, or a form that is half filled in.
  const session = useLast(viewed.value);
  return (
    <SessionContext value={session}>
      <Frame>
        <Loaded of={session ? { value: session } : viewed} what="your rights">
          {() => (
            <Routes>
              <Route
                path="/"
                element={
                  <InNamespace>
                    <OverviewScreen />
                  </InNamespace>
                }
              />
              <Route path="/gpus" element={<GpusScreen />} />
              <Route
                path="/queues"
                element={
                  <InNamespace>
                    <QueuesScreen />
                  </InNamespace>
                }
              />
              <Route
                path="/workloads"
                element={
                  <InNamespace>
                    <WorkloadsScreen />
                  </InNamespace>
                }
              />
              <Route path="/workloads/:namespace/:kind/:name" element={<WorkloadScreen />} />
              <Route path="/submit" element={<SubmitScreen />} />
              <Route path="/usage" element={<UsageScreen />} />
              <Route path="*" element={<NoSuchPage />} />
            </Routes>
          )}
        </Loaded>
      </Frame>
    </SessionContext>
  );
}

function InNamespace({ children }: { children: ReactNode }): ReactNode {
  const [session, namespace] = [useContext(SessionContext), useNamespace()];
  if (namespace || session?.seesAll) return children;
  return (
    <Page title="Choose a namespace">
      <Panel>
        <Empty title="You may see only some namespaces">
          Type the name of your team's namespace in the field at the top, and press Enter.
        </Empty>
      </Panel>
    </Page>
  );
}

function NoSuchPage(): ReactNode {
  return (
    <Page title="No such page">
      <Panel>
        <Empty title="This address leads nowhere">
          Check it, or go to the <Link to="/">overview</Link>.
        </Empty>
      </Panel>
    </Page>
  );
}
