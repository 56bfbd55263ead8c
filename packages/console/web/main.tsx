import "@mantine/core/styles.css";
import "./theme.css";
import { MantineProvider } from "@mantine/core";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { BrowserRouter } from "react-router";
import { live } from "./data/live.ts";
import { takeTokenFromAddress } from "./data/token.ts";
import { queryClient } from "./data/use-view.ts";
import { App } from "./shell/app.tsx";
import { theme, variables } from "./theme.ts";

takeTokenFromAddress();
live.connect();
// A link that differs only in its token does not load the page again.
addEventListener("hashchange", () => takeTokenFromAddress() && live.connect());
addEventListener("storage", () => live.status.is === "refused" && live.connect());

createRoot(document.getElementById("root") ?? document.body).render(
  <MantineProvider theme={theme} cssVariablesResolver={variables} defaultColorScheme="auto">
    <QueryClientProvider client={queryClient}>
      <BrowserRouter useTransitions={false}>
        <App />
      </BrowserRouter>
    </QueryClientProvider>
  </MantineProvider>,
);
