// The ways to answer a request.

/** @import { Child } from "../ui/dom.js" */
import { answer } from "../net/inbox.js";
import { fill, h } from "../ui/dom.js";
import { button, choice, field, form, group, submitButton } from "../ui/forms.js";
import { hasUnseen, visibleJson } from "../ui/visible.js";
import { questionForm, questionsIn } from "./question.js";

/** @typedef {(decision: Wire.Decision) => Promise<void>} Decide */
/** @typedef {(entry: Wire.Entry, decide: Decide, cancel: Child) => HTMLFormElement} Panel */

/** The field that an edit of each tool is usually about. */
const EDITED_FIELDS = new Map([
  ["Bash", { name: "command", label: "Command" }],
  ["Write", { name: "content", label: "Contents" }],
  ["Edit", { name: "new_string", label: "New text" }],
]);

/**
 * @param {string} label
 * @param {string} key
 * @param {() => unknown} work
 */
const keyed = (label, key, work, kind = "") =>
  button([label, h("kbd", { "aria-hidden": "true" }, key)], work, { class: kind, "aria-keyshortcuts": key });

/** @param {Wire.Entry} entry */
export function answers(entry) {
  const { request } = entry;
  /** @type {Decide} */
  const decide = (decision) => answer(entry, decision);
  const element = h("div", { class: "answers", role: "group", "aria-label": "Answer" });

  const open = (/** @type {Panel} */ panel) => () => {
    const close = () => {
      fill(element, choices);
      element.closest("article")?.focus({ preventScroll: true });
    };
    const opened = panel(entry, decide, button("Cancel", close));
    opened.addEventListener("keydown", (event) => event.key === "Escape" && close());
    fill(element, opened);
    /** @type {HTMLElement | null} */ (opened.querySelector("textarea, input"))?.focus();
  };

  const denials = h(
    "span",
    { class: "denials" },
    keyed("Deny", "d", () => decide({ behavior: "deny" }), "refuse"),
    keyed("Deny with a message", "m", open(denyPanel), "quiet"),
    keyed("Deny and stop", "s", () => decide({ behavior: "deny", interrupt: true }), "quiet"),
  );
  const allow = () => decide({ behavior: "allow" });
  const allowances =
    request.toolName === "ExitPlanMode"
      ? [
          keyed("Approve", "a", allow, "primary"),
          button("Approve and allow edits", () => decide({ behavior: "allow", mode: "acceptEdits" })),
        ]
      : [
          keyed("Allow", "a", allow, "primary"),
          request.offeredRules && keyed("Remember", "r", open(rememberPanel)),
          !request.fixedInput && keyed("Edit", "e", open(editPanel)),
        ];
  const questions = questionsIn(request);
  const choices = questions
    ? questionForm(questions, denials, (given) =>
        decide({ behavior: "allow", updatedInput: { ...request.input, answers: given } }),
      )
    : h("div", { class: "buttons" }, h("span", { class: "allowances" }, allowances), denials);
  fill(element, choices);
  return element;
}

/** @type {Panel} */
function denyPanel(_entry, decide, cancel) {
  const fields = [
    field("Message to the agent", h("input", { type: "text", name: "message", autocomplete: "off" })),
    choice({ type: "checkbox", name: "stop" }, "Also stop the agent's turn"),
  ];
  return form(fields, [submitButton("Deny", "danger"), cancel], ({ message, stop }) =>
    decide({ behavior: "deny", message, interrupt: Boolean(stop) }),
  );
}

/** @type {Panel} */
function rememberPanel({ request, cwd }, decide, cancel) {
  const rules = request.offeredRules ?? [];
  const scope = { type: "radio", name: "scope" };
  const fields = [
    group(
      "Allow this call, and from now on whatever matches",
      h(
        "ul",
        { class: "offered" },
        rules.map((rule) => h("li", {}, h("code", {}, rule))),
      ),
      rules.some((rule) => rule.startsWith("Bash")) &&
        h("p", { class: "hint" }, "A command that matches may run on the host, as you."),
    ),
    group(
      "Where",
      choice({ ...scope, value: "session", checked: true }, "This session", "Until it closes or the server restarts"),
      choice({ ...scope, value: "project" }, "This project", [
        "Every session in ",
        h("code", {}, cwd),
        ", until you remove the rule",
      ]),
    ),
  ];
  return form(fields, [submitButton("Allow and remember"), cancel], (values) =>
    decide({ behavior: "allow", remember: { rules, scope: /** @type {Wire.Scope} */ (values.scope) } }),
  );
}

/** @type {Panel} */
function editPanel({ request: { toolName, input } }, decide, cancel) {
  const edited = EDITED_FIELDS.get(toolName);
  const text = edited && input[edited.name];
  const isPlain = edited !== undefined && typeof text === "string" && !hasUnseen(text);
  const box = h("textarea", { class: "mono", spellcheck: "false", autocapitalize: "off", autocorrect: "off" });
  box.value = isPlain ? text : visibleJson(input);
  box.rows = Math.min(16, box.value.split("\n").length + 1);
  const editor = field(isPlain ? edited.label : "Input, as JSON", box, "Deny rules still apply to what you write.");
  return form(editor, [submitButton("Allow as edited"), cancel], () =>
    decide({
      behavior: "allow",
      updatedInput: isPlain ? { ...input, [edited.name]: box.value } : parseInput(box.value),
    }),
  );
}

/** @param {string} json */
function parseInput(json) {
  const input = JSON.parse(json);
  // The server reads an empty object as "unchanged", which would run what the user has just deleted.
  if (input === null || typeof input !== "object" || Array.isArray(input) || Object.keys(input).length === 0) {
    throw new Error("The input must be a JSON object with at least one field.");
  }
  return input;
}
