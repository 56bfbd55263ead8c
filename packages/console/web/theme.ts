import { type CSSVariablesResolver, createTheme } from "@mantine/core";

export const theme = createTheme({
  primaryColor: "indigo",
  primaryShade: 8,
  defaultRadius: "md",
  respectReducedMotion: true,
  cursorType: "pointer",
  fontFamily: 'Inter, system-ui, -apple-system, "Segoe UI", Roboto, "Liberation Sans", sans-serif',
  fontSizes: { xs: "0.75rem", sm: "0.8125rem", md: "0.875rem", lg: "1rem", xl: "1.25rem" },
  headings: {
    fontWeight: "600",
    sizes: { h1: { fontSize: "1.375rem" }, h2: { fontSize: "0.9375rem" }, h3: { fontSize: "0.8125rem" } },
  },
  colors: {
    dark: [
      "#e3e7ef",
      "#c3c9d6",
      "#9aa3b5",
      "#6b7488",
      "#343b4a",
      "#272d39",
      "#1e232d",
      "#171b23",
      "#0f1218",
      "#0b0d12",
    ],
  },
});

/** The components' own greys and reds have too little contrast, so they take those of theme.css. */
const contrasting = {
  "--mantine-color-dimmed": "var(--muted)",
  "--mantine-color-placeholder": "var(--muted)",
  "--mantine-color-error": "var(--bad)",
  "--mantine-color-anchor": "var(--accent)",
  "--mantine-color-text": "var(--text)",
};

export const variables: CSSVariablesResolver = () => ({ variables: {}, light: contrasting, dark: contrasting });
