// The decision log.

/** @import { Period } from "./chart.js" */
import { fields } from "../cards/body.js";
import { get } from "../net/api.js";
import { now } from "../net/server.js";
import { fill, h } from "../ui/dom.js";
import { agentName, duration, folderName, gist, moment } from "../ui/format.js";
import { field, select } from "../ui/forms.js";
import { badge, facts, heading, sessionLink, terms } from "../ui/layout.js";
import { complain } from "../ui/messages.js";
import { pagedList } from "../ui/paged.js";
import { inline } from "../ui/prose.js";
import { MODES } from "./authority.js";
import { barStarts, chart, wasAsked } from "./chart.js";

const MOST_LOADED = 20_000;
/** @type {Record<string, Period>} */
const PERIODS = {
  day: { unit: "hour", length: 24 },
  week: { unit: "day", length: 7 },
  month: { unit: "day", length: 30 },
  quarter: { unit: "day", length: 90 },
};
const DECIDERS = { client: "by a person", timeout: "by the deadline", policy: "automatically" };

/** @param {AbortSignal} signal */
export function historyView(signal) {
  const period = select(
    "period",
    [
      ["day", "24 hours"],
      ["week", "7 days"],
      ["month", "30 days"],
      ["quarter", "90 days"],
    ],
    "week",
  );
  const verdict = select("verdict", [
    ["", "Any"],
    ["allow", "Allowed"],
    ["deny", "Denied"],
  ]);
  const resolvedBy = select("resolvedBy", [
    ["", "Anyone"],
    ["client", "A person"],
    ["policy", "askfirst"],
    ["timeout", "The deadline"],
  ]);
  const search = h("input", { type: "search", placeholder: "Command, path…" });
  const plot = h("div", { class: "panel" });
  const list = pagedList("No decisions match.", decisionRow);
  /** @type {{ decisions: Wire.Logged[], starts: number[], unit: Period["unit"], isCut: boolean } | undefined} */
  let loaded;
  let latestLoad = 0;

  function show() {
    if (!loaded) return;
    const words = search.value.trim().toLowerCase();
    const matches = (/** @type {Wire.Logged} */ it) =>
      [it.toolName, it.cwd, it.rule, ...Object.values(it.input)].some(
        (text) => typeof text === "string" && text.toLowerCase().includes(words),
      );
    const decisions = words ? loaded.decisions.filter(matches) : loaded.decisions;
    const cut = `This covers only the latest ${MOST_LOADED.toLocaleString("en")} decisions. askfirst log reads them all.`;
    fill(plot, chart(decisions, loaded.starts, loaded.unit), loaded.isCut && h("p", { class: "hint" }, cut));
    list.show(decisions);
  }

  async function load() {
    const own = ++latestLoad;
    const starts = barStarts(PERIODS[period.value], now());
    const query = new URLSearchParams({ limit: "1000", since: String(starts[0]) });
    for (const filter of [verdict, resolvedBy]) if (filter.value) query.set(filter.name, filter.value);
    const decisions = [];
    /** @type {Wire.LogPage} */
    let page;
    do {
      page = await get(`/v1/decisions?${query}`);
      if (own !== latestLoad || signal.aborted) return;
      decisions.push(...page.decisions);
      query.set("before", String(page.next));
    } while (page.next !== undefined && decisions.length < MOST_LOADED);
    loaded = { decisions, starts, unit: PERIODS[period.value].unit, isCut: page.next !== undefined };
    show();
  }

  const reload = () => load().catch(complain);
  for (const filter of [period, verdict, resolvedBy]) filter.addEventListener("change", reload);
  search.addEventListener("input", show);
  void reload();
  const filters = [
    field("Period", period),
    field("Verdict", verdict),
    field("Decided by", resolvedBy),
    field("Search", search),
  ];
  return [
    heading("History", "Every verdict, and what it rested on"),
    h("div", { class: "filters", role: "search" }, filters),
    plot,
    list.element,
  ];
}

/** @param {Wire.Logged} logged */
function decisionRow(logged) {
  const { toolName, input, cwd, ts, verdict, resolvedBy, edited } = logged;
  const summary = h(
    "summary",
    { class: "row" },
    h(
      "span",
      { class: "row-text" },
      h("code", { class: "row-main" }, gist(input, cwd)),
      facts(toolName, folderName(cwd), DECIDERS[resolvedBy], edited && "edited", moment(ts)),
    ),
    verdict === "allow" ? badge("Allowed", "good") : badge("Denied", "bad"),
  );
  const grounds = terms([
    ["Why", logged.reason && inline(logged.reason)],
    ["Rule", logged.rule && h("code", {}, logged.rule)],
    ["Answered from", logged.client],
    ["Waited", wasAsked(logged) && duration(logged.waitedMs)],
    ["Permissions", MODES[logged.mode].label],
    ["Session", h("a", { href: sessionLink(logged.sessionId) }, `${agentName(logged.runner)} in ${cwd}`)],
  ]);
  return h("li", {}, h("details", {}, summary, h("div", { class: "row-details" }, fields(input), grounds)));
}
