// Asked against automatic decisions, over time.

import { h } from "../ui/dom.js";
import { count } from "../ui/format.js";

const HOUR_MS = 3_600_000;

/** @typedef {{ unit: "hour" | "day", length: number }} Period */

/**
 * When each bar begins, oldest first. Days are the reader's own, so not all last 24 hours.
 * @param {Period} period
 * @param {number} now
 */
export const barStarts = ({ unit, length }, now) =>
  Array.from({ length }, (_, index) => {
    const [date, back] = [new Date(now), length - 1 - index];
    if (unit === "hour") return date.setMinutes(0, 0, 0) - back * HOUR_MS;
    return new Date(date.getFullYear(), date.getMonth(), date.getDate() - back).getTime();
  });

/** @param {Wire.Logged} logged */
export const wasAsked = (logged) => logged.requestId !== undefined;

/**
 * @param {Wire.Logged[]} decisions
 * @param {number[]} starts
 * @param {Period["unit"]} unit
 */
export function chart(decisions, starts, unit) {
  const names = new Intl.DateTimeFormat(
    undefined,
    unit === "hour" ? { hour: "numeric" } : { month: "short", day: "numeric" },
  );
  const bars = starts.map((start) => ({ name: names.format(start), asked: 0, automatic: 0 }));
  for (const logged of decisions) {
    const bar =
      bars[
        Math.max(
          0,
          starts.findLastIndex((start) => start <= logged.ts),
        )
      ];
    bar[wasAsked(logged) ? "asked" : "automatic"]++;
  }
  const tallest = Math.max(1, ...bars.map((bar) => bar.asked + bar.automatic));
  const asked = decisions.filter(wasAsked).length;
  const share = decisions.length > 0 && `${Math.round(100 * (1 - asked / decisions.length))}% needed no answer`;

  const part = (/** @type {string} */ kind, /** @type {number} */ number) => {
    const element = h("span", { class: kind });
    element.style.height = `${(100 * number) / tallest}%`;
    return number > 0 && element;
  };
  const columns = bars.map((bar) => {
    const title = `${bar.name}: ${bar.asked} asked, ${bar.automatic} automatic`;
    return h(
      "div",
      { role: "img", title, "aria-label": title },
      part("asked", bar.asked),
      part("automatic", bar.automatic),
    );
  });
  const key = (/** @type {string} */ kind, /** @type {number} */ number) =>
    h("span", {}, h("i", { class: kind }), h("b", {}, number.toLocaleString("en")), ` ${kind}`);
  const ticks = [bars[0], bars[bars.length >> 1], bars[bars.length - 1]].map((bar) => h("span", {}, bar.name));
  return h(
    "figure",
    { class: "chart" },
    h(
      "figcaption",
      {},
      key("asked", asked),
      key("automatic", decisions.length - asked),
      h("span", { class: "hint" }, share),
    ),
    h("p", { class: "hint" }, count(tallest, "call")),
    h("div", { class: "bars" }, columns),
    h("div", { class: "ticks hint", "aria-hidden": "true" }, ticks),
  );
}
