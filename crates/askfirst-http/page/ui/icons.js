import { svg } from "./dom.js";

const PATHS = {
  inbox: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  sessions: "M4 5h16v11H10l-4 4v-4H4z",
  jobs: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7v5l3 2",
  rules: "M12 3l8 3v6c0 4-3 7.5-8 9-5-1.5-8-5-8-9V6zM9 12l2 2 4-4",
  history: "M5 20v-8M12 20V5M19 20V9",
  settings: "M4 7h9M19 7h1M4 17h1M11 17h9M16 4a3 3 0 1 0 0 6 3 3 0 0 0 0-6zM8 14a3 3 0 1 0 0 6 3 3 0 0 0 0-6z",
  shell: "M5 7l5 5-5 5M13 18h6",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  plan: "M5 6h.01M5 12h.01M5 18h.01M10 6h9M10 12h9M10 18h9",
  question: "M8 8.5a4 4 0 1 1 6.2 3.3c-1.4 1-2.2 1.6-2.2 3.2M12 19.5h.01",
  tool: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  allow: "M5 12.5l4.5 4.5L19 7.5",
  deny: "M6 6l12 12M18 6L6 18",
  unknown: "M6 12h12",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
