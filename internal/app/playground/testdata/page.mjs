// Opens the playground in Chromium, and gives the scenarios their verbs.

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { chromium } from "playwright-core";

/** @type {Record<"address" | "release" | "restart" | "lure" | "key" | "bridle" | "chromium" | "screenshots", string>} */
export const setup = JSON.parse(process.argv[2]);

const browser = await chromium.launch({
  executablePath: setup.chromium,
  args: ["--disable-background-networking", "--disable-component-update", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, locale: "en-GB", reducedMotion: "reduce" });
context.setDefaultTimeout(60_000);
export const page = await context.newPage();

/** What must never happen: a script's error, a breach of the content policy, a request to another server. @type {string[]} */
const faults = [];
page.on("pageerror", (error) => faults.push(String(error.stack)));
page.on("console", (message) => /Content.Security.Policy|Trusted/.test(message.text()) && faults.push(message.text()));
page.on("request", (request) => request.url().startsWith(setup.address) || faults.push(`fetched ${request.url()}`));

export const lastTurn = page.locator("article").last();
export const inspector = page.locator("#inspector");
export const release = () => fetch(setup.release);
export const restart = () => fetch(setup.restart);

/** @param {string[]} keys */
export async function press(...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** Waits until an element shows a text. @param {import("playwright-core").Locator} where @param {string | RegExp} text */
export const sees = (where, text) => where.filter({ hasText: text }).first().waitFor();

/** Sends a message, and waits until its turn is in a state. @param {string} text @param {string} [state] */
export async function say(text, state = "completed") {
  await page.locator("#message:focus").waitFor();
  await page.locator("#send:enabled").waitFor();
  await page.keyboard.insertText(text);
  await press("Enter");
  await sees(lastTurn.locator(".request"), text);
  await reaches(state);
}

/** Clicks a button that runs tools. It is clicked again if it has just moved, and so did not listen.
 * @param {import("playwright-core").Locator} button */
export async function choose(button) {
  do {
    await button.evaluate((it) => it.addEventListener("click", () => (document.body.dataset.deaf = String(it.ariaDisabled)), { once: true }));
    await button.click();
  } while ((await page.locator("body").getAttribute("data-deaf")) === "true");
}

/** @param {string} state */
export const reaches = (state) => lastTurn.and(page.locator(`[data-state=${state}]`)).waitFor();

export async function newSession() {
  await press("Alt+n");
  await sees(page.locator(".blank"), "on-call");
}

/** Edits the manifests as a person would. @param {string} from @param {string} to */
export async function edit(from, to) {
  const text = await readFile("swarm/agents.yaml", "utf8");
  assert.ok(text.includes(from), `the manifests lack ${from}`);
  await writeFile("swarm/agents.yaml", text.replace(from, to));
}

/** Saves the page in light and in dark, if the test was asked to. @param {string} name */
export async function screenshot(name) {
  if (!setup.screenshots) return;
  for (const colorScheme of /** @type {const} */ (["dark", "light"])) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: `${setup.screenshots}/${name}-${colorScheme}.png` });
  }
}

/** Runs scenarios in order, each going on from the last. @param {Record<string, () => Promise<void>>} scenarios */
export async function play(scenarios) {
  try {
    for (const [name, scenario] of Object.entries(scenarios)) {
      const began = Date.now();
      await scenario();
      assert.deepEqual(faults, []);
      console.log(`ok: ${name} (${Date.now() - began} ms)`);
    }
  } catch (error) {
    console.log("The page showed:", await page.locator("body").innerText(), faults);
    await screenshot("failure");
    throw error;
  } finally {
    await browser.close();
  }
}
