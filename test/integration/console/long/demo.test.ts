import { join } from "node:path";
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { expectText, go, PHONE, seriousAxeFindings, useBrowser } from "../../../support/browser.ts";
import { whyNoChromium } from "../../../support/chromium.ts";
import { launch } from "../../../support/command.ts";
import { REMUDA } from "../../../support/member.ts";
import { describeUnless } from "../../../support/prerequisites.ts";

/** Each screen, and what the demo must come to show there. */
const SCREENS = {
  "/gpus": /Simulated.*36 nodes.*zone-a › rack-1/,
  "/gpus?node=sim-l4-01": /Its cards/,
  "/queues": /product.*search.*speech.*research.*language.*video-diffusion/,
  "/workloads": /llm-70b-pretrain TrainJob · language Running 64 \d+%.*ranker-lr Sweep/,
  "/workloads/robotics/trainjob/sim-to-real": /First failure.*OutOfMemory of rank 1/,
  "/workloads/language/trainjob/llm-70b-pretrain?tab=logs": /loss [\d.]+ \(simulated\)/,
  "/workloads/vision/trainjob/vit-g-pretrain?tab=utilisation": /Utilisation \d+% .*Each card/,
  "/submit": /Not checked yet/,
  "/usage?by=user&prices=default%3D2": /amara/,
  "/": /Idle [1-9].*sim-l4-04 has 1 of 4 cards out of service.*Just failed.*tts-finetune/,
};

/** With SCREENSHOTS set to a folder, it saves each page there, light and dark. */
async function photograph(path: string, pages: Record<string, Page>) {
  if (!process.env.SCREENSHOTS) return;
  for (const [size, page] of Object.entries(pages)) {
    for (const colorScheme of size === "wide" ? (["dark", "light"] as const) : (["light", "dark"] as const)) {
      await page.emulateMedia({ colorScheme });
      await page.locator(`html[data-mantine-color-scheme="${colorScheme}"]`).waitFor();
      await page.screenshot({
        path: join(process.env.SCREENSHOTS, `${size}-${colorScheme}${path.replace(/\W+/g, "-")}.png`),
      });
    }
  }
}

describeUnless(await whyNoChromium(), "remuda up --simulated --demo", () => {
  const open = useBrowser();

  test("fills every screen, and none has a serious axe finding or spills over a phone's width", async () => {
    const { HOME, REMUDA_CACHE, REMUDA_PROGRAMS } = process.env;
    const up = launch([...REMUDA, "up", "--simulated", "--demo"], { HOME, REMUDA_CACHE, REMUDA_PROGRAMS });
    const [, link] = await up.prints(/The console is at (\S+)\n/, 400_000);
    expect(up.output.stdout).toContain("are simulated. No workload code runs");

    const [wide, phone] = [await open(link!), await open(link!, { ...PHONE, colorScheme: "dark" })];
    for (const [path, shows] of Object.entries(SCREENS)) {
      await go(wide, path);
      await expectText(wide.locator("body")).toMatch(shows);
      expect(await seriousAxeFindings(wide), path).toEqual([]);

      await go(phone, path);
      await phone.getByRole("heading", { level: 1, includeHidden: true }).waitFor();
      await expect.poll(() => phone.locator("[aria-busy]").count()).toBe(0);
      expect(await seriousAxeFindings(phone), path).toEqual([]);
      await photograph(path, { wide, phone });
      await expect.poll(() => phone.evaluate("document.documentElement.scrollWidth"), { message: path }).toBe(390);
    }
  }, 900_000);
});
