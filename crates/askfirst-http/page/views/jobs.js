import { get, route, send } from "../net/api.js";
import { poll } from "../net/poll.js";
import { server } from "../net/server.js";
import { fill, h } from "../ui/dom.js";
import { count, folderName, moment, shorten } from "../ui/format.js";
import { button, choice, dialog, field, select } from "../ui/forms.js";
import { badge, facts, heading, row, sessionLink } from "../ui/layout.js";
import { pagedList } from "../ui/paged.js";
import { ALL_MODES, MODES, confirmFullAccess, isBanned } from "./authority.js";
import { launchFields, launchOf } from "./launch.js";

/** @type {Record<Wire.Job["status"], Parameters<typeof badge>>} */
const STATUSES = {
  queued: ["Queued", "plain"],
  running: ["Running", "live"],
  succeeded: ["Succeeded", "good"],
  failed: ["Failed", "bad"],
  canceled: ["Cancelled", "plain"],
};

/** @param {AbortSignal} signal */
export function jobsView(signal) {
  const summary = h("span", {}, "Prompts that run while you are away");
  const list = pagedList(
    "No jobs yet. A job is one prompt that runs while you are away.",
    (/** @type {Wire.Job} */ job) => jobRow(job, refresh),
  );
  const refresh = poll(signal, async () => {
    /** @type {[{ jobs: Wire.Job[] }, { stats: Wire.QueueStats }]} */
    const [{ jobs }, { stats }] = await Promise.all([get("/v1/jobs"), get("/v1/queue")]);
    list.show(jobs.toReversed());
    const tokens = `${count(stats.dailyTokensUsed, "token")} today`;
    fill(
      summary,
      facts(
        `${stats.running} of ${stats.maxConcurrency} running`,
        `${stats.queued} queued`,
        tokens,
        stats.paused && "paused at the daily limit",
      ),
    );
  });
  const schedule = button("Schedule a job", () => scheduleJob().then(refresh), { class: "primary" });
  return [heading("Jobs", summary, schedule), list.element];
}

/**
 * @param {Wire.Job} job
 * @param {() => Promise<void>} refresh
 */
function jobRow({ id, prompt, sessionId, cwd, createdAt, attempt, maxAttempts, status, error }, refresh) {
  const title = shorten(prompt, 200);
  const cancel = () => send("DELETE", route`/v1/jobs/${id}`).then(refresh);
  return row(
    sessionId ? h("a", { href: sessionLink(sessionId) }, title) : title,
    [
      facts(folderName(cwd), moment(createdAt), maxAttempts > 1 && `attempt ${attempt} of ${maxAttempts}`),
      status !== "canceled" && error && h("p", { class: "problem-text" }, error),
    ],
    badge(...STATUSES[status]),
    (status === "queued" || status === "running") && button("Cancel", cancel),
  );
}

function scheduleJob() {
  const modes = ALL_MODES.filter((mode) => mode !== "bypassPermissions" && !isBanned(mode));
  const number = (/** @type {string} */ name, /** @type {number} */ value, /** @type {number} */ max) =>
    h("input", { type: "number", name, value, min: 1, max, required: true });
  const fields = [
    field("Prompt", h("textarea", { name: "prompt", rows: 3, required: true })),
    launchFields(),
    h(
      "div",
      { class: "pair" },
      field(
        "Permissions",
        select(
          "mode",
          modes.map((mode) => [mode, MODES[mode].label]),
        ),
      ),
      field(
        "The agent's questions",
        select("questions", [
          ["ask", "Ask me"],
          ["auto", "Take the first option"],
          ["deny", "Let it decide"],
        ]),
      ),
      field("Minutes to wait for an answer", number("minutes", 60, 35_000)),
      field("Attempts", number("attempts", 1, 100)),
    ),
    choice(
      { type: "checkbox", name: "bypass", disabled: server.disableBypass },
      "Allow a later switch to Full access",
      server.disableBypass
        ? "Forbidden by the server's configuration."
        : "The job still starts with the permissions above.",
    ),
  ];
  return dialog({ title: "Schedule a job", fields, action: "Schedule" }, async (values) => {
    if (values.bypass && !(await confirmFullAccess("Once it is switched, this job's agent"))) return false;
    const session = {
      ...launchOf(values),
      prompt: values.prompt,
      permissionMode: values.mode,
      questionBehavior: values.questions,
      approvalTimeoutMs: Number(values.minutes) * 60_000,
      allowDangerouslySkipPermissions: Boolean(values.bypass),
    };
    return send("POST", "/v1/jobs", { session, attempts: Number(values.attempts) });
  });
}
