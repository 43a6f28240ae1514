// What the transcript, the jobs and History say of what happened.

import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { after } from "node:test";
import {
  OWN_WINDOW,
  QUESTIONS,
  askAll,
  card,
  onHost,
  pageTest,
  press,
  prompt,
  sees,
  startSession,
  visit,
} from "./harness.js";

const HOUR_MS = 3_600_000;

/** A model that breaks off its first two replies. */
let replies = 0;
const flakyModel = http.createServer((_, response) => {
  const chunk = (choice) => `data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`;
  const rest = ++replies > 2 ? `${chunk({ delta: {}, finish_reason: "stop" })}data: [DONE]\n\n` : "";
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(chunk({ delta: { role: "assistant", content: "Once only." } }) + rest);
});
await once(flakyModel.listen(0, "127.0.0.1"), "listening");
after(() => flakyModel.close());

/** @param {import("playwright-core").Page} page */
const charted = (page, /** @type {number} */ asked, /** @type {number} */ automatic) =>
  sees(page.locator(".chart figcaption"), new RegExp(`^${asked} asked${automatic} automatic`));

pageTest(
  "a settled card leads to its call, which says that it was allowed and then failed",
  async ({ server, page }) => {
    await server.run([{ tool: "Bash", input: onHost("echo oops && exit 3") }]);
    await press(page, "Allow");
    await page.locator(".recent").getByRole("link").click();
    await sees(page.locator(".sought"), "Allowed, then failed");
    await sees(page.locator(".sought .output"), "oops");
  },
);

pageTest(
  "History follows new decisions, filters chart and list alike, and keeps its filters on Back",
  async ({ server, page }) => {
    for (const name of ["a.rs", "b.rs", "c.md"]) await server.ask("Read", { file_path: server.file(name) });
    const [verdict] = await askAll(server, page, "make");
    await page.keyboard.type("jmuse the Cache\n");
    await verdict;
    await visit(page, "History");
    await charted(page, 1, 3);
    const id = await server.run([{ tool: "AskUserQuestion", input: QUESTIONS }]);
    await sees(page.locator(".tally"), "1");
    await server.send("POST", `/v1/sessions/${id}/commands`, { type: "close" });
    await charted(page, 2, 3);
    await page.getByLabel("Decided by").selectOption("askfirst");
    await charted(page, 1, 3);
    assert.equal(await page.getByText("automatically").count(), 3);
    await sees(page, "asked, then settled by askfirst");
    await page.getByLabel("Decided by").selectOption("Anyone");

    for (const [text, asked, automatic] of [
      [".RS", 0, 2],
      ["which checks", 1, 0],
      ["nowhere", 0, 0],
      ["the cache", 1, 0],
    ]) {
      await page.getByLabel("Search").fill(text);
      await charted(page, asked, automatic);
    }
    assert.equal(await page.getByLabel("Period").inputValue(), "all");
    await page.getByText("by a person").click();
    await sees(page.locator(".row-details"), /^Chrome on/);
    await sees(page.locator(".row-details"), "No rule covers make");
    await page.locator(".row-details").getByRole("link").click();
    await page.locator(".sought").waitFor();
    await page.goBack();
    await charted(page, 1, 0);
    assert.equal(await page.getByLabel("Search").inputValue(), "the cache");
  },
);

pageTest(
  "History covers a whole 24 hours, and shows no old rows under a filter that failed to load",
  async ({ server, page }) => {
    await server.ask("Read", { file_path: server.file("a") });
    const [{ ts }] = (await server.get("/v1/decisions")).decisions;
    const info = await server.get("/v1/server");
    await page.route("**/v1/server", (route) => route.fulfill({ json: { ...info, now: ts + 23.95 * HOUR_MS } }));
    await page.goto(`${server.url}/#/history?days=1`);
    await page.reload();
    await charted(page, 0, 1);

    await page.route("**/v1/decisions?*", (route) => route.abort());
    await page.getByLabel("Verdict").selectOption("Denied");
    await page.locator('[data-empty^="The log could not be loaded"]:empty').waitFor();
    await page.unroute("**/v1/decisions?*");
    await charted(page, 0, 0);
  },
  OWN_WINDOW,
);

pageTest("a job's row says that it waits, and then gives its result and whole prompt", async ({ server, page }) => {
  const text = `!!echo done$((1+1)) # ${"long ".repeat(60)}end`;
  await server.send("POST", "/v1/jobs", { session: { cwd: server.workspace, runner: "builtin", prompt: text } });
  await card(page, "echo done").waitFor();
  await visit(page, "Jobs");
  await sees(page.locator(".row"), "Needs an answer");
  await page.getByText("Details").click();
  await server.answerOldest({ behavior: "allow" });
  await sees(page.locator(".result"), "done2");
  await sees(page.locator(".terms"), text);
});

pageTest("a rule for one session names it", async ({ server, page }) => {
  void server.ask("Bash", { command: "cargo test" }, "the nightly agent");
  await press(page, "Remember");
  await press(page, "Allow and remember");
  await sees(page.locator(".ending"), "remembered");
  await visit(page, "Rules");
  await page.getByRole("link", { name: "the nightly agent" }).waitFor();
});

pageTest(
  "what Claude Code tells a subagent, or says of itself, is no prompt of the user's",
  async ({ server, page }) => {
    await server.restartWithClaude();
    const steps = [
      [
        {
          tool: "Agent",
          input: {
            description: "Look",
            prompt: "Count the files",
            subagent_type: "general-purpose",
            run_in_background: false,
          },
        },
      ],
      [{ tool: "Bash", input: { command: "touch stopped" } }],
    ];
    const id = await server.run([], { runner: "claude", model: undefined, prompt: `SCRIPT ${JSON.stringify(steps)}` });
    await page.goto(`${server.url}/#/sessions/${id}`);
    await press(card(page, "touch stopped"), "Deny and stop");
    await sees(page.getByRole("log"), "Instructions to a subagent");
    await sees(page.getByRole("log"), "A notice from Claude Code");
    assert.equal(await page.locator(".prompt").count(), 1);
    await press(page, "Close");
    await press(page, "Close session");
    await press(page, "Delete");
    await sees(page.getByRole("dialog"), "Claude Code keeps its own copy");
  },
);

pageTest(
  "a reply that is retried is in the transcript once, also while it is written",
  async ({ page }) => {
    await startSession(page);
    await page.getByRole("log").evaluate((log) => {
      const count = () => (window.most = Math.max(window.most ?? 0, log.textContent.split("Once only").length - 1));
      new MutationObserver(count).observe(log, { childList: true, subtree: true });
    });
    await prompt(page, "Hello");
    await sees(page.locator(".prose:not(.draft)"), "Once only.");
    await sees(page.getByRole("log"), "retry 2");
    assert.equal(await page.evaluate(() => window.most), 1);
  },
  { config: `[model]\napi = "openai"\nbase_url = "http://127.0.0.1:${flakyModel.address().port}/v1"\nname = "flaky"` },
);

pageTest(
  "a job says that nobody answered it, or that a person stopped it, and lists each attempt",
  async ({ server, page }) => {
    const submit = (text, session, more) =>
      server.send("POST", "/v1/jobs", {
        session: { cwd: server.workspace, runner: "builtin", prompt: text, ...session },
        retryDelayMs: 0,
        ...more,
      });
    const row = (/** @type {string} */ text) => page.locator(".row").filter({ hasText: text });
    await submit("!!touch stopped", {}, { attempts: 3 });
    await press(page, "Deny and stop");
    await submit("!!touch unanswered", { approvalTimeoutMs: 1 });
    await submit("!!touch slow", {}, { attempts: 2, maxDurationMs: 1 });
    await visit(page, "Jobs");
    await sees(row("touch unanswered"), "Ended unanswered");
    await sees(row("touch slow"), /^Failed$/);
    await row("touch slow").getByText("Details").click();
    // Plain text would also match the row's own "attempt 2 of 2", before the details are drawn.
    await sees(row("touch slow"), /^Attempt 2$/);
    assert.equal(await row("touch slow").getByRole("link", { name: "Transcript" }).count(), 2);
    await sees(row("touch stopped"), /attempt 1 of 3.*Stopped/);
  },
);

pageTest(
  "a banner gives the line of an invalid configuration, and goes when that is mended",
  async ({ server, page }) => {
    server.configure("[permissions]\ndeny = [\n");
    await sees(page.locator(".banners"), /askfirst\.toml.*(line |:)[23]/s);
    server.configure("disable_bypass = true");
    await sees(page.locator(".banners"), /disable_bypass.*restart|restart.*disable_bypass/is);
    server.configure("");
    await page.locator(".banners .message").waitFor({ state: "detached" });
  },
);

pageTest(
  "after an edit, every view shows the command that ran, and keeps the one that was asked",
  async ({ server, page }) => {
    await server.run([{ tool: "Bash", input: onHost("touch asked") }]);
    await card(page, "touch asked").waitFor();
    await server.answerOldest({ behavior: "allow", updatedInput: onHost("touch edited") });
    await page.locator(".recent").getByRole("link", { name: "touch edited" }).click();
    await sees(page.locator(".sought summary"), /touch edited.*Allowed with an edit/);
    await sees(page.locator(".sought"), /What was asked.*touch asked/);
    await visit(page, "History");
    await page.getByText("touch edited").first().click();
    await sees(page.locator(".row-details"), /What was asked.*touch asked/);
  },
);

pageTest("a turn that a restart cut off says so, and so does its allowed call", async ({ server, page }) => {
  const id = await server.run([{ tool: "Bash", input: onHost("while kill -0 $PPID; do read -t 1 <> <(:); done") }]);
  await press(page, "Allow");
  await page.goto(`${server.url}/#/sessions/${id}`);
  await sees(page.getByRole("log"), "Allowed");
  await server.kill();
  await server.start();
  await sees(page.getByRole("log"), "The server stopped before this turn had ended");
  await sees(page.getByRole("log"), "Allowed, then cut off");
});

