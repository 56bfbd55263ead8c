// What is measured inside a page. These are scripts, since the tests' types have no DOM.
import type { Page } from "playwright-core";

/** Notes the longest task, and the time of the first frame after `selector` matches. Call it before the page loads. */
export function watchLoad(page: Page, selector: string) {
  return page.addInitScript(`
    window.longestTask = 0;
    new PerformanceObserver((list) => list.getEntries().forEach(({ duration }) => (longestTask = Math.max(longestTask, duration)))).observe({ type: "longtask" });
    window.usable = new Promise((done) => new MutationObserver((_, observer) => {
      if (!document.querySelector(${JSON.stringify(selector)})) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => done(performance.now())));
    }).observe(document, { childList: true, subtree: true }));`);
}

/** The time of each frame, in milliseconds, while an element is scrolled by 40 pixels a frame. */
export function scrollFrames(page: Page, element = "document.scrollingElement", step = 40) {
  return page.evaluate<number[]>(`(async () => {
    const times = [];
    for (let i = 0; i <= 180; i++) {
      times.push(await new Promise(requestAnimationFrame));
      ${element}.scrollBy(0, ${step});
    }
    return times.slice(1).map((time, i) => time - times[i]);
  })()`);
}

/** Resolves to the time at which the page's text first has `text`. */
export function whenShown(page: Page, text: string) {
  return page.evaluate<number>(`new Promise((done) => new MutationObserver((_, observer) => {
    if (!document.querySelector("main").textContent.includes(${JSON.stringify(text)})) return;
    observer.disconnect();
    done(Date.now());
  }).observe(document, { childList: true, subtree: true, characterData: true }))`);
}
