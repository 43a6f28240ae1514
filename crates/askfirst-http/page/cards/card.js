// One request.

/** @import { Ending } from "../net/endings.js" */
import { now } from "../net/server.js";
import { fill, h } from "../ui/dom.js";
import { agentName, duration, folderName } from "../ui/format.js";
import { newId } from "../ui/forms.js";
import { icon } from "../ui/icons.js";
import { facts, sessionLink } from "../ui/layout.js";
import { inline } from "../ui/prose.js";
import { answers } from "./answers.js";
import { describe } from "./body.js";

/** A click this soon after a card came or moved was aimed at something else. */
const SETTLE_MS = 500;
const URGENT_MS = 30_000;

export class Card {
  #clock = h("span", { class: "clock" });
  #outcome = h("div", { class: "outcome", role: "status" });
  #answers;
  #steadying = 0;
  #top = NaN;
  /** @type {Ending | undefined} */
  ending;
  endedAt = 0;

  /** @param {Wire.Entry} entry */
  constructor(entry) {
    const { request, runner, cwd, title, sessionId } = entry;
    const body = describe(entry);
    const id = newId();
    const whose = facts(
      agentName(runner) + (request.agentId ? " (subagent)" : ""),
      h("span", { title: cwd }, folderName(cwd)),
      h("a", { href: sessionLink(sessionId) }, title ?? "Session"),
    );
    whose.id = `${id}-whose`;
    const place = request.operation.kind === "shell-unrestricted" ? request.operation.cwd : cwd;
    this.entry = entry;
    this.#answers = answers(entry);
    this.element = h(
      "article",
      { class: "card", tabindex: -1, "aria-labelledby": `${id} ${id}-whose` },
      h("header", {}, h("span", { class: "kind" }, icon(body.icon)), h("h2", { id }, body.title), this.#clock, whose),
      body.content,
      request.operation.kind !== "question" &&
        h(
          "p",
          { class: "reason" },
          h("span", {}, inline(request.decisionReason ?? "")),
          h("span", { class: "place" }, "in ", h("code", {}, place)),
        ),
      h("footer", {}, this.#answers, this.#outcome),
    );
    this.#answers.addEventListener("click", (event) => this.#dropStrayClick(event), { capture: true });
    this.tick();
  }

  /** Ignores the pointer for a moment if the card is not where it was. */
  steadyIfMoved() {
    if (this.element.offsetTop === this.#top) return;
    this.#top = this.element.offsetTop;
    this.#answers.ariaDisabled = "true";
    clearTimeout(this.#steadying);
    this.#steadying = setTimeout(() => (this.#answers.ariaDisabled = null), SETTLE_MS);
  }

  /** @param {MouseEvent} event */
  #dropStrayClick(event) {
    // The second click of a double click would land on whatever the first one opened.
    const isRepeat = event.detail > 1 && event.target instanceof Element && event.target.closest("button");
    if (isRepeat || (event.detail > 0 && this.#answers.ariaDisabled)) {
      event.preventDefault();
      event.stopPropagation();
    }
  }

  tick() {
    if (this.ending) return;
    const { createdAt, expiresAt } = this.entry.request;
    fill(this.#clock, expiresAt ? `${duration(expiresAt - now())} left` : `waiting ${duration(now() - createdAt)}`);
    this.#clock.classList.toggle("urgent", expiresAt !== undefined && expiresAt - now() < URGENT_MS);
  }

  /**
   * Says how it ended, over the buttons, so that the card keeps its size.
   * @param {Ending} ending
   */
  end(ending) {
    if (ending === this.ending) return;
    if (this.#answers.contains(document.activeElement)) this.element.focus({ preventScroll: true });
    this.ending = ending;
    this.endedAt = Date.now();
    this.#answers.inert = true;
    this.element.classList.add("ended");
    fill(this.#outcome, endingView(ending));
  }

  /**
   * Presses the button with that shortcut. One that is out of sight is brought into view instead,
   * so that nobody allows a call whose end they have not seen.
   * @param {string} key
   */
  press(key) {
    const buttons = Array.from(this.#answers.querySelectorAll("button"));
    const button = this.ending ? undefined : buttons.find((it) => it.ariaKeyShortcuts === key);
    if (!button) return false;
    if (key === "a" && button.getBoundingClientRect().top > innerHeight) button.scrollIntoView({ block: "nearest" });
    else button.click();
    return true;
  }
}

/** @param {Ending} ending */
export const endingView = ({ verdict, text }) =>
  h("span", { class: `ending ${verdict}` }, icon(verdict), h("span", {}, text));
