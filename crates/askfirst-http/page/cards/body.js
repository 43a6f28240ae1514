// What a call would do. A field that has no view of its own is listed, so that none is hidden.

/** @import { Child } from "../ui/dom.js" */
/** @import { IconName } from "../ui/icons.js" */
import { h } from "../ui/dom.js";
import { relative } from "../ui/format.js";
import { terms } from "../ui/layout.js";
import { prose } from "../ui/prose.js";
import { diffView, replacement } from "./diff.js";
import { questionsIn } from "./question.js";

/** More fields or files than this are shown as one piece of JSON, which is far cheaper to draw. */
const MOST_LISTED = 200;

/** @typedef {{ icon: IconName, title: string, view?: Child, rest: Wire.Input }} Body */

/**
 * @param {Wire.Entry} entry
 * @returns {Body}
 */
function bodyOf({ request, cwd }) {
  const { toolName, operation, input, paths = [] } = request;
  const within = (/** @type {string} */ path) => relative(path, cwd);

  if (operation.kind === "file-write") {
    const title = operation.beforeSha256 === null ? "Create a file" : "Change a file";
    return { icon: "file", title, view: diffView(within(operation.targetPath), operation.diff), rest: {} };
  }
  if (toolName === "Bash" && typeof input.command === "string") {
    const { dangerouslyDisableSandbox: leavesSandbox, ...others } = without(input, "command");
    const isOnHost = operation.kind === "shell-unrestricted";
    const title = isOnHost ? "Run a command on the host" : "Run a command in the sandbox";
    const rest = isOnHost ? others : { ...others, dangerouslyDisableSandbox: leavesSandbox };
    return { icon: "shell", title, view: commandView(input.command, request.uncovered ?? []), rest };
  }
  const file = paths[0] ?? input.file_path;
  if (toolName === "Write" && typeof file === "string" && typeof input.content === "string") {
    const view = diffView(within(file), replacement("", input.content.replace(/\n$/, "")));
    return { icon: "file", title: "Write a whole file", view, rest: without(input, "file_path", "content") };
  }
  const { old_string: before, new_string: after } = input;
  if (toolName === "Edit" && typeof file === "string" && typeof before === "string" && typeof after === "string") {
    const view = diffView(within(file), replacement(before, after));
    return {
      icon: "file",
      title: "Change a file",
      view,
      rest: without(input, "file_path", "old_string", "new_string"),
    };
  }
  const { changes } = input;
  if (toolName === "Patch" && Array.isArray(changes) && changes.length <= MOST_LISTED && changes.every(isChange)) {
    const diffs = changes.map(({ path, diff, ...rest }) => [diffView(within(path), diff), fields(rest)]);
    const view = [
      diffs,
      realPaths(
        paths,
        changes.map((change) => change.path),
      ),
    ];
    return { icon: "file", title: "Apply a patch", view, rest: without(input, "changes") };
  }
  if (toolName === "ExitPlanMode" && typeof input.plan === "string") {
    const view = h("div", { class: "plan" }, prose(input.plan));
    return { icon: "plan", title: "Approve a plan", view, rest: without(input, "plan") };
  }
  if (questionsIn(request)) return { icon: "question", title: "Answer a question", rest: without(input, "questions") };

  const title = operation.kind === "mcp-tool" ? `Call ${operation.tool} on ${operation.server}` : `Use ${toolName}`;
  return { icon: "tool", title, view: [fields(input), realPaths(paths, Object.values(input))], rest: {} };
}

/**
 * Where a call leads, if that is not what it says, as through a symlink.
 * @param {string[]} paths
 * @param {unknown[]} said
 */
function realPaths(paths, said) {
  const known = new Set(said);
  return fields({ "real path": paths.filter((path) => !known.has(path)).join("\n") || undefined });
}

/**
 * @param {Wire.Entry} entry
 * @returns {{ icon: IconName, title: string, content: Child }}
 */
export function describe(entry) {
  const { icon, title, view, rest } = bodyOf(entry);
  return { icon, title, content: [view, fields(rest)] };
}

/**
 * @param {any} change
 * @returns {change is { path: string, diff: string }}
 */
const isChange = (change) => typeof change?.path === "string" && typeof change.diff === "string";

/**
 * @param {Wire.Input} input
 * @param {string[]} names
 */
const without = (input, ...names) =>
  Object.fromEntries(Object.entries(input).filter(([name]) => !names.includes(name)));

/** @param {Wire.Input} input */
export function fields(input) {
  const text = (/** @type {unknown} */ value) =>
    typeof value === "string" && value ? value : JSON.stringify(value, null, 2);
  const given = Object.entries(input).filter(([, value]) => value !== undefined);
  if (given.length > MOST_LISTED) return h("pre", { class: "code" }, JSON.stringify(input));
  return given.length > 0 && terms(given.map(([name, value]) => [name, h("code", {}, text(value))]));
}

/**
 * The whole line, wrapped and never cut. The spans count bytes of UTF-8.
 * @param {string} command
 * @param {Wire.Span[]} uncovered
 */
function commandView(command, uncovered) {
  const bytes = new TextEncoder().encode(command);
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  const parts = [];
  let at = 0;
  for (const span of uncovered.toSorted((one, other) => one.start - other.start)) {
    const start = Math.max(span.start, at);
    if (span.end <= start) continue;
    parts.push(
      decoder.decode(bytes.subarray(at, start)),
      h("mark", {}, decoder.decode(bytes.subarray(start, span.end))),
    );
    at = span.end;
  }
  return h("pre", { class: "code command" }, parts, decoder.decode(bytes.subarray(at)));
}
