// The cards of pending requests. New ones go at the end, and settled ones leave only while that disturbs nobody.

import { UNKNOWN } from "../net/endings.js";
import { inbox, watchInbox } from "../net/inbox.js";
import { every, fill, h } from "../ui/dom.js";
import { button } from "../ui/forms.js";
import { Card } from "./card.js";

const BATCH = 30;
const ENDING_SHOWN_MS = 2500;
/** How long the pointer must have rested before cards may move. */
const REST_MS = 1000;

/** On a touch screen, `:hover` stays on whatever was tapped last. */
export const isCardPointedAt = () =>
  !matchMedia("(pointer: coarse)").matches && document.querySelector(".card:not(.ended):hover") !== null;

/**
 * @param {AbortSignal} signal
 * @param {object} [options]
 * @param {(entry: Wire.Entry) => boolean} [options.only]
 * @param {(shown: Map<string, Card>) => void} [options.onChange]
 * @param {Element} [options.below] What the cards stand below, if that can grow.
 */
export function cardStack(signal, { only = () => true, onChange, below } = {}) {
  /** @type {Map<string, Card>} */
  const cards = new Map();
  let room = BATCH;
  let lastPointed = 0;
  const list = h("div", { class: "stack", tabindex: -1 });
  const more = button("", showMore, { class: "more", hidden: true });

  const steady = () => cards.forEach((card) => card.steadyIfMoved());
  // It reports before the frame is drawn, so no card is ever seen in a new place and live.
  const resizes = new ResizeObserver(steady);

  function update() {
    let live = 0;
    for (const [id, card] of cards) {
      if (inbox.pending.has(id)) live++;
      else card.end(inbox.endings.get(id) ?? card.ending ?? UNKNOWN);
    }
    let beyond = 0;
    for (const [id, entry] of inbox.pending) {
      if (cards.has(id) || !only(entry)) continue;
      // Settled cards count too, or a pointer at rest would let them pile up without end.
      if (live >= room || cards.size >= 2 * room) {
        beyond++;
        continue;
      }
      const card = new Card(entry);
      cards.set(id, card);
      list.append(card.element);
      live++;
    }
    more.hidden = beyond === 0;
    fill(more, `Show more (${beyond.toLocaleString("en")} not shown)`);
    onChange?.(cards);
  }

  function showMore() {
    const last = list.lastElementChild;
    room += BATCH;
    update();
    /** @type {HTMLElement | null | undefined} */ (last?.nextElementSibling)?.focus();
  }

  function sweep() {
    if (isCardPointedAt() || Date.now() - lastPointed < REST_MS) return;
    const leaving = [...cards].filter(([, card]) => card.ending && Date.now() - card.endedAt > ENDING_SHOWN_MS);
    if (leaving.length === 0) return;
    for (const [id, card] of leaving) {
      // The focus goes to no other card, which would then take a keystroke meant for this one.
      if (card.element.contains(document.activeElement)) list.focus({ preventScroll: true });
      card.element.remove();
      cards.delete(id);
    }
    update();
    steady();
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const isTyping = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    const all = [...cards.values()];
    const at = all.findIndex((card) => card.element.contains(document.activeElement));
    if (event.key === "j" || event.key === "k") {
      const ahead = event.key === "j" ? all.slice(at + 1) : all.slice(0, Math.max(at, 0)).toReversed();
      const next = ahead.find((card) => !card.ending)?.element;
      next?.focus({ preventScroll: true });
      next?.scrollIntoView({ block: "nearest" });
    } else if (!event.repeat && all[at]?.press(event.key)) {
      event.preventDefault();
    }
  }

  for (const element of [list, below]) if (element) resizes.observe(element);
  signal.addEventListener("abort", () => resizes.disconnect());
  addEventListener("keydown", onKey, { signal });
  for (const type of ["pointermove", "pointerdown", "wheel", "touchmove"]) {
    addEventListener(type, () => (lastPointed = Date.now()), { signal, passive: true });
  }
  every(1000, signal, () => cards.forEach((card) => card.tick()));
  every(250, signal, sweep);
  watchInbox(signal, update);
  return h("div", {}, list, more);
}
