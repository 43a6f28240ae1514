import { get, route, send } from "../net/api.js";
import { poll } from "../net/poll.js";
import { h } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { button, dialog, field, select } from "../ui/forms.js";
import { badge, facts, heading, row } from "../ui/layout.js";
import { complain, notice } from "../ui/messages.js";
import { pagedList } from "../ui/paged.js";
import { folderField } from "./launch.js";

/** @type {Record<Wire.RuleList, Parameters<typeof badge>>} */
const LISTS = { allow: ["Allow", "good"], ask: ["Ask", "warn"], deny: ["Deny", "bad"] };
const HOST_NOTE = "A command that an allow rule matches may run on the host, as you.";

/** @param {AbortSignal} signal */
export function rulesView(signal) {
  const remembered = pagedList("None yet. Choose Remember on a request, or add a rule.", ruleRow);
  const suggested = pagedList("None yet. A call that you keep allowing will be suggested here.", suggestionRow);
  const configured = pagedList("None. Rules under [permissions] there hold in every folder.", configuredRow);
  const refresh = poll(signal, async () => {
    const listing = await get("/v1/rules");
    remembered.show(listing.rules);
    configured.show(listing.configured);
  });
  // Not polled, since the server reads the decision log for it.
  const suggest = async () => suggested.show((await get("/v1/rules/suggestions")).suggestions);
  const changed = () => Promise.all([refresh(), suggest()]);

  /**
   * @param {Wire.Rule} rule
   * @returns {HTMLElement}
   */
  function ruleRow({ id, rule, list, scope, cwd }) {
    const remove = async () => {
      await send("DELETE", route`/v1/rules/${id}`);
      notice(`Removed ${rule}`);
      await changed();
    };
    const where = facts(scope === "session" ? "One session" : "Project", cwd);
    return row(
      h("code", {}, rule),
      where,
      badge(...LISTS[list]),
      button("Remove", remove, { "aria-label": `Remove ${rule}` }),
    );
  }

  /**
   * @param {Wire.Suggestion} suggestion
   * @returns {HTMLElement}
   */
  function suggestionRow({ rule, cwd, count: saved }) {
    const accept = () => send("POST", "/v1/rules", { rule, cwd }).then(changed);
    return row(
      h("code", {}, rule),
      facts(`Would have saved ${count(saved, "prompt")}`, cwd),
      button("Add", accept, { "aria-label": `Add ${rule}` }),
    );
  }

  suggest().catch(complain);
  const add = button("Add a rule", () => addRule().then(changed), { class: "primary" });
  return [
    heading("Rules", "Deny beats ask, and ask beats allow", add),
    h("section", { class: "part" }, h("h2", {}, "Remembered"), remembered.element),
    h(
      "section",
      { class: "part" },
      h("h2", {}, "Suggested from your answers"),
      h("p", { class: "hint" }, HOST_NOTE),
      suggested.element,
    ),
    h("section", { class: "part" }, h("h2", {}, "From askfirst.toml"), configured.element),
  ];
}

/**
 * @param {Pick<Wire.Rule, "rule" | "list">} rule
 * @returns {HTMLElement}
 */
function configuredRow({ rule, list }) {
  return row(h("code", {}, rule), facts("Every folder"), badge(...LISTS[list]));
}

function addRule() {
  const box = h("input", {
    type: "text",
    name: "rule",
    class: "mono",
    required: true,
    placeholder: "Bash(cargo test *)",
    autocapitalize: "off",
    spellcheck: "false",
  });
  const fields = [
    field("Rule", box, "Such as Bash(git push *), Edit(src/**) or WebFetch(domain:docs.rs)."),
    field(
      "A call that matches",
      select("list", [
        ["allow", "Runs unasked"],
        ["ask", "Always asks"],
        ["deny", "Never runs"],
      ]),
      HOST_NOTE,
    ),
    folderField(),
  ];
  return dialog({ title: "Add a rule", fields, action: "Add" }, ({ rule, list, cwd }) =>
    send("POST", "/v1/rules", { rule: rule.trim(), list, cwd: cwd.trim() }),
  );
}
