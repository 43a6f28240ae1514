// A model's Markdown: headings, code and bold. The rest, links and HTML too, stays as it was written.

import { h } from "./dom.js";

/** @param {string} text */
export function prose(text) {
  // Splitting on a group leaves what matched at the odd places.
  const blocks = text.split(/^```(.*\n[^]*?)^```$\n?/m).map((part, place) => {
    if (place % 2 === 1) return h("pre", { class: "code" }, part.replace(/^\w*\n/, ""));
    return part.split(/^#{1,6} (.+)\n{0,2}/m).map((run, at) => (at % 2 === 1 ? h("b", { class: "title" }, run) : inline(run)));
  });
  return h("div", { class: "prose" }, blocks);
}

/** @param {string} text */
export const inline = (text) =>
  text.split(/(`[^`\n]+`|\*\*[^*\n]+\*\*)/).map((run, place) => {
    if (place % 2 === 0) return run;
    return run.startsWith("`") ? h("code", {}, run.slice(1, -1)) : h("b", {}, run.slice(2, -2));
  });
