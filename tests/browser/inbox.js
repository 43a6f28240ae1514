// The inbox as requests come and go, and as the connection does.

import assert from "node:assert/strict";
import { OWN_WINDOW, card, connected, onHost, pageTest, press, sees, titled } from "./harness.js";

pageTest(
  "of two tabs that answer at once one wins, and the other says how it ended",
  async ({ server, page }) => {
    const other = await page.context().newPage();
    await other.goto(server.url);
    const verdict = server.ask("Bash", { command: "make" });
    // Both answers are held until both have been given.
    const held = [];
    await page.context().route("**/permissions/*", (route) => {
      if (held.push(route) === 2) for (const each of held) void each.continue();
    });
    await press(page, "Allow");
    await press(other, "Deny");
    const endings = await Promise.all([page, other].map((tab) => tab.locator(".ending:not(.unknown)").textContent()));
    const wanted =
      (await verdict).behavior === "allow" ? ["Allowed", "Allowed elsewhere"] : ["Denied elsewhere", "Denied"];
    assert.deepEqual(endings, wanted);
    assert.equal((await server.get("/v1/decisions")).decisions.length, 1);
  },
  OWN_WINDOW,
);

pageTest(
  "a card that comes or goes neither moves the one under the pointer nor takes its keystroke",
  async ({ server, page }) => {
    await page.clock.install();
    await page.reload();
    void server.ask("Bash", { command: "above" });
    await card(page, "above").waitFor();
    const verdict = server.ask("Bash", { command: "aimed" });
    const allow = card(page, "aimed").getByRole("button", { name: "Allow" });
    await allow.hover();
    await card(page, "aimed").focus();
    const place = await allow.boundingBox();

    void server.ask("Bash", { command: "newcomer" });
    await card(page, "newcomer").waitFor();
    await server.answerOldest({ behavior: "deny", message: "not now" });
    await sees(card(page, "above"), "Denied elsewhere: not now");
    await page.clock.runFor(10_000);
    assert.deepEqual(await allow.boundingBox(), place);

    await page.keyboard.type("a");
    assert.equal((await verdict).behavior, "allow");
    await sees(page.locator(".ending"), "Allowed");
    await page.mouse.move(0, 0);
    await page.clock.runFor(10_000);
    assert.equal(await page.getByRole("article").count(), 1);
    await page.keyboard.type("ajd");
    await sees(page.locator(".ending"), /^Denied$/);
  },
  OWN_WINDOW,
);

pageTest("a transcript does not push a card from under the pointer", async ({ server, page }) => {
  void server.ask("Bash", { command: "aimed" }, "one agent");
  await card(page, "aimed").getByRole("link").click();
  await sees(page.getByRole("log"), "Needs an answer");
  const allow = card(page, "aimed").getByRole("button", { name: "Allow" });
  await allow.hover();
  const place = await allow.boundingBox();
  void server.ask("Bash", { command: "newcomer" }, "one agent");
  await card(page, "newcomer").locator(".answers:not([aria-disabled])").waitFor();
  assert.deepEqual(await allow.boundingBox(), place);
  await page.mouse.move(0, 0);
  await sees(page.getByRole("log"), "newcomer");
});

pageTest(
  "a click that lands just as a card appears does nothing",
  async ({ server, page }) => {
    await page.clock.install();
    await page.reload();
    await connected(page);
    await page.clock.pauseAt(Date.now() + 60_000);
    const verdict = server.ask("Bash", { command: "sudden" });
    await page.locator("[aria-disabled]").getByRole("button", { name: "Allow" }).click({ force: true });
    await page.clock.resume();
    await press(page, "Deny");
    assert.equal((await verdict).behavior, "deny");
  },
  OWN_WINDOW,
);

pageTest("the page shows an outage, and recovers from a killed server with no dead card", async ({ server, page }) => {
  await server.run([{ tool: "Bash", input: onHost("touch lost") }]);
  await titled(page, "(1) askfirst");
  await server.kill();
  await sees(page.getByRole("alert"), "Disconnected");
  await titled(page, "(offline) askfirst");
  await press(page, "Allow");
  await sees(page.getByRole("alert"), "The server cannot be reached");

  await server.start();
  await sees(page.locator(".ending"), /Denied by askfirst|No longer waiting/);
  await titled(page, "askfirst");
  const verdict = server.ask("Bash", { command: "afterwards" });
  await press(card(page, "afterwards"), "Allow");
  assert.equal((await verdict).behavior, "allow");
});

pageTest(
  "after sleep the page replaces a socket that died silently, and learns what it missed",
  async ({ server, page }) => {
    let silence;
    await page.routeWebSocket(/inbox/, (socket) => {
      const toServer = socket.connectToServer();
      silence = () => toServer.onMessage(() => {});
    });
    await page.clock.install();
    await page.reload();
    void server.ask("Bash", { command: "before" });
    await card(page, "before").waitFor();
    silence();
    await server.answerOldest({ behavior: "allow" });
    void server.ask("Bash", { command: "meanwhile" });
    await page.clock.fastForward("01:00:00");
    await card(page, "meanwhile").waitFor();
    await sees(page.locator(".ending"), "Allowed elsewhere");
  },
  OWN_WINDOW,
);

pageTest(
  "a notification's link opens its request, or says how it ended",
  async ({ server, page }) => {
    await server.run([{ tool: "Bash", input: onHost("late") }], { approvalTimeoutMs: 1 });
    await sees(page.locator(".ending"), "nobody answered in time");
    for (const command of ["other", "wanted"]) {
      void server.ask("Bash", { command });
      await card(page, command).waitFor();
    }
    const tab = await page.context().newPage();
    await tab.goto(`${server.url}/#/inbox/${(await server.get("/v1/inbox")).requests[1].request.id}`);
    await card(tab, "wanted").waitFor();
    assert.equal(await tab.getByRole("article").count(), 1);
    await tab.goto(`${server.url}/#/inbox/${(await server.get("/v1/decisions")).decisions[0].requestId}`);
    await sees(tab, "nobody answered in time");
  },
  OWN_WINDOW,
);

pageTest(
  "once asked to, a tab in the background notifies of a request",
  async ({ server, page }) => {
    await page.evaluate(() => {
      window.notified = [];
      window.Notification = class extends Notification {
        constructor(title, options) {
          super(title, options);
          window.notified.push(`${title}: ${options.body}`);
        }
      };
      document.hasFocus = () => false;
    });
    void server.ask("Bash", { command: "unwanted" });
    await titled(page, "(1) askfirst");
    await page.goto(`${server.url}/#/settings`);
    await press(page, "Turn on notifications");
    await sees(page, "Turn off notifications");
    void server.ask("Bash", { command: "make\u202E" });
    await titled(page, "(2) askfirst");
    assert.deepEqual(await page.evaluate(() => window.notified.slice(1)), [
      "Outside agent in shop asks: Bash: make⟨U+202E⟩",
    ]);
  },
  { context: { permissions: ["notifications"] } },
);

pageTest(
  "over 1,000 pending requests make a small page, with one connection, that still answers",
  async ({ server, page }) => {
    const verdicts = Array.from({ length: 1010 }, (_, number) =>
      server.ask("Bash", { command: `make part-${number}` }, `agent ${number % 50}`),
    );
    await titled(page, "(1010) askfirst");
    const sockets = [];
    page.on("websocket", (socket) => sockets.push(socket));
    await page.reload();
    await titled(page, "(1010) askfirst");
    assert.equal(sockets.length, 1);
    assert.ok((await page.locator("*").count()) < 2000);

    await press(page, "Show more (980 not shown)");
    const last = page.getByRole("article").nth(59);
    const number = Number((await last.locator("pre").textContent()).split("-")[1]);
    await press(last, "Allow");
    assert.equal((await verdicts[number]).behavior, "allow");
    await titled(page, "(1009) askfirst");
  },
  OWN_WINDOW,
);
