// Real requests that need no agent and no model.

import { send } from "../net/api.js";
import { server } from "../net/server.js";
import { h } from "../ui/dom.js";
import { button } from "../ui/forms.js";
import { icon } from "../ui/icons.js";

/** @type {{ kind: import("../ui/icons.js").IconName, label: string, tool: string, input: Wire.Input }[]} */
const SAMPLES = [
  {
    kind: "shell",
    label: "Run a command",
    tool: "Bash",
    input: { command: 'echo "Hello from askfirst" && uname -s', dangerouslyDisableSandbox: true },
  },
  {
    kind: "file",
    label: "Write a file",
    tool: "Write",
    input: { file_path: "askfirst-sample.md", content: "# A sample\n\nThis file exists because you allowed it.\n" },
  },
  {
    kind: "question",
    label: "Ask a question",
    tool: "AskUserQuestion",
    input: {
      questions: [
        {
          question: "Where will you answer requests?",
          header: "Place",
          multiSelect: true,
          options: [
            { label: "On this page", description: "Its tab shows how many are waiting" },
            { label: "In a terminal", description: "With askfirst watch" },
          ],
        },
      ],
    },
  },
];

export const noRoots = () =>
  h(
    "p",
    { class: "hint" },
    "No agent can be started, since the server has no root. Start it with ",
    h("code", {}, "--root DIR"),
    ".",
  );

export function samples() {
  const [cwd] = server.roots;
  if (!cwd) return noRoots();
  // Through /v1 with a mode of its own, since a wider Web default would run the sample unasked.
  const buttons = SAMPLES.map(({ kind, label, tool, input }) =>
    button([icon(kind), label], () =>
      send("POST", "/v1/sessions", {
        cwd,
        runner: "builtin",
        model: "direct",
        permissionMode: "default",
        prompt: JSON.stringify([{ tool, input }]),
        meta: { title: `Sample: ${label.toLowerCase()}` },
      }),
    ),
  );
  return h(
    "div",
    { class: "samples" },
    h("h3", {}, "Try a sample request"),
    h("div", { class: "buttons" }, buttons),
    h("p", { class: "hint" }, "Each is a real call in ", h("code", {}, cwd), ", and needs no agent or model."),
  );
}
