// What the page tells the user in passing.

import { h } from "./dom.js";
import { icon } from "./icons.js";

const MOST_SHOWN = 3;
const NOTICE_MS = 4000;

export const messages = h("section", { class: "messages", "aria-label": "Messages", "aria-live": "polite" });

/**
 * @param {string} text
 * @param {"problem" | "notice"} kind
 */
function show(text, kind) {
  const dismiss = h("button", { class: "quiet", "aria-label": "Dismiss" }, icon("deny"));
  const message = h(
    "div",
    { class: `message ${kind}`, role: kind === "problem" && "alert" },
    h("p", {}, text),
    dismiss,
  );
  dismiss.addEventListener("click", () => message.remove());
  for (const earlier of messages.querySelectorAll(".message")) {
    if (earlier.textContent === message.textContent) earlier.remove();
  }
  messages.append(message);
  if (messages.childElementCount > MOST_SHOWN) messages.firstElementChild?.remove();
  return message;
}

/** @param {unknown} error */
export const explain = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Shows a failure until it is dismissed, or the user goes to another view.
 * @param {unknown} error
 */
export function complain(error) {
  show(explain(error), "problem");
}

/** @param {string} text */
export function notice(text) {
  const message = show(text, "notice");
  setTimeout(() => message.remove(), NOTICE_MS);
}
