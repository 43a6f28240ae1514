// A model's Markdown: headings, code and bold. The rest, links and HTML too, stays as it was written.

import { h } from "./dom.js";

/** Longer text is left plain, since it could make a great many elements. */
const MOST_STYLED = 50_000;

/** @param {string} text */
export function prose(text) {
  if (text.length > MOST_STYLED) return h("div", { class: "prose" }, text);
  // Code lies at the odd places, as does what a group matched.
  const blocks = text.split(/^```\w{0,12}$\n?/m).map((part, place) => {
    if (place % 2 === 1) return h("pre", { class: "code" }, part);
    return part
      .split(/^#{1,6} (.+)\n{0,2}/m)
      .map((run, at) => (at % 2 === 1 ? h("b", { class: "title" }, run) : inline(run)));
  });
  return h("div", { class: "prose" }, blocks);
}

/** @param {string} text */
export const inline = (text) =>
  text.split(/(`[^`\n]+`|\*\*[^*\n]+\*\*)/).map((run, place) => {
    if (place % 2 === 0) return run;
    return run.startsWith("`") ? h("code", {}, run.slice(1, -1)) : h("b", {}, run.slice(2, -2));
  });
