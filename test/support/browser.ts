import axe from "axe-core";
import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFailed, onTestFinished } from "vitest";
import { launchChromium } from "./chromium.ts";
import { launch } from "./command.ts";
import { REMUDA } from "./member.ts";

const PATIENCE_MS = 120_000;

export const PHONE = { viewport: { width: 390, height: 844 } };

/** Starts `remuda console` for this test, and gives the address that it prints. */
export async function serveConsole(kubeconfig: string, flags: string[] = [], env: Record<string, string> = {}) {
  const command = launch([...REMUDA, "console", ...flags], { HOME: "/nowhere", KUBECONFIG: kubeconfig, ...env });
  const [, link] = await command.prints(/The console is at (\S+)\n/);
  return new URL(link!);
}

/** A browser for one `describe`. A test fails if a page of its throws, or asks any host but loopback. */
export function useBrowser() {
  let browser: Browser;
  beforeAll(async () => void (browser = await launchChromium()));
  afterAll(() => browser?.close());

  return async function open(address: URL | string, options: BrowserContextOptions = {}) {
    const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, ...options });
    context.setDefaultTimeout(PATIENCE_MS);
    const page = await context.newPage();
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
    page.on(
      "request",
      (request) => /^(blob:)?http:\/\/127\.0\.0\.1:/.test(request.url()) || faults.push(request.url()),
    );
    let shown = "";
    onTestFailed(() => console.log(`--- ${page.url()}\n${shown}`));
    onTestFinished(async () => {
      shown = await page.locator("body").innerText({ timeout: 5000 }).catch(String);
      await context.close();
      expect(faults).toEqual([]);
    });
    await page.goto(String(address));
    return page;
  };
}

/** Polls the text of whatever matches, with each run of white space as one space. */
export function expectText(locator: Locator) {
  return expect.poll(async () => (await locator.allInnerTexts()).join(" ").replace(/\s+/g, " ").trim(), {
    timeout: PATIENCE_MS,
  });
}

export function go(page: Page, path: string) {
  return page.goto(new URL(path, page.url()).href);
}

export async function seriousAxeFindings(page: Page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate<axe.AxeResults>("axe.run({ resultTypes: ['violations'] })");
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}: ${nodes[0]?.html} ${nodes[0]?.failureSummary}`);
}
