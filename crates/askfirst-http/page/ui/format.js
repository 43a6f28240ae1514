// Numbers, times and names as people read them.

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (hours >= 48) return `${Math.floor(hours / 24)} days`;
  if (hours >= 1) return `${hours} h ${minutes % 60} min`;
  return `${minutes}:${String(seconds % 60).padStart(2, "0")}`;
}

const MOMENT = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

/** @param {number} time */
export const moment = (time) => MOMENT.format(time);

/** @param {string} path */
export const folderName = (path) => path.split(/[/\\]/).findLast(Boolean) ?? path;

/**
 * A path outside the folder stays whole.
 * @param {string} path
 * @param {string} folder
 */
export const relative = (path, folder) => (path.startsWith(`${folder}/`) ? path.slice(folder.length + 1) : path);

const AGENTS = new Map([
  ["builtin", "Built-in agent"],
  ["claude", "Claude Code"],
  ["codex", "Codex"],
  ["gemini", "Gemini CLI"],
  ["gate", "Outside agent"],
]);

/** @param {string} runner */
export const agentName = (runner) => AGENTS.get(runner) ?? runner;

/**
 * @param {string} text
 * @param {number} most
 */
export const shorten = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

/**
 * The field that says most about a call, for a row that leads to the rest.
 * @param {Wire.Input} input
 * @param {string} cwd
 */
export function gist(input, cwd) {
  const { command, file_path: file, url, pattern, path, plan, questions } = input;
  const question = Array.isArray(questions) && questions[0]?.question;
  const said = [command, typeof file === "string" && relative(file, cwd), url, pattern, path, plan, question].find(
    (it) => typeof it === "string",
  );
  return shorten(said ?? JSON.stringify(input), 160).replace(/\n+/g, " ⏎ ");
}
