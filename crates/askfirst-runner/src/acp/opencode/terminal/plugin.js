// Written by `askfirst hook opencode --install`, and removed by `--uninstall`.
// It only carries messages: every decision is the command's.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";

const COMMAND = ["askfirst"];

const SHELL = fileURLToPath(new URL("../askfirst/bash", import.meta.url));

/** A command that starts so makes opencode ask. Its end is random, so that no "always" covers it. */
const ASKS = "askfirst-asks-";

/** A call that takes longer than this to judge is waiting for a person. */
const WAITING_MS = 3000;

/** How opencode words the error of a call that its user or its rules refused. */
const REFUSAL = /^The user (rejected permission|has specified a rule)/;

/**
 * @typedef {{allow?: boolean, approved?: boolean, deny?: string, stop?: boolean, notice?: string, ask?: boolean, wrapper?: string, found?: string}} Reply
 * @typedef {{sessionID: string, id: string, tool: string, args: any, approved: boolean, running: AbortController, mustAsk?: boolean, wrapper?: string, found?: string}} Call
 */

/**
 * Runs the command with one message. Aborting it takes its request out of the inbox.
 * @param {object} message
 * @param {AbortSignal} [signal]
 * @returns {Promise<Reply>}
 */
function run(message, signal) {
  return new Promise((resolve, reject) => {
    const child = spawn(COMMAND[0], COMMAND.slice(1), { signal });
    let [output, complaint] = ["", ""];
    child.stdout.setEncoding("utf8").on("data", (text) => (output += text));
    child.stderr.setEncoding("utf8").on("data", (text) => (complaint += text));
    child.on("error", reject);
    child.on("close", (code) => (code === 0 ? resolve(output) : reject(new Error(complaint))));
    child.stdin.on("error", () => {}).end(JSON.stringify(message));
  }).then(JSON.parse);
}

/** @param {{client: any, directory: string}} plugin */
export default async ({ client, directory }) => {
  // Where askfirst has started opencode, it sees every call already.
  if (process.env.ASKFIRST_RUNNER && process.argv.includes("acp")) return {};

  /** @type {Map<string, Call>} The calls that have not ended. */
  const calls = new Map();
  /** @type {Map<string, {call: Call, shared: AbortController}>} The open dialogs, by request. */
  const dialogs = new Map();
  /** @type {Map<string, string>} The agent that has each session's turn. */
  const agents = new Map();
  /** @type {Map<string, Promise<string>>} The main session above each. */
  const roots = new Map();
  /** @type {string[]} */
  let mcpServers = [];
  let setsShell = false;
  /** @type {Promise<unknown>} Reports go in order, and opencode waits for them before it exits. */
  let reports = Promise.resolve();

  /** @type {(id: string) => Promise<string>} */
  const rootOf = (id) => {
    const find = async () => {
      const parent = (await client.session.get({ path: { id } })).data?.parentID;
      return parent ? rootOf(parent) : id;
    };
    return roots.get(id) ?? roots.set(id, find()).get(id);
  };

  /** @type {(message: string) => void} */
  const toast = (message) => void client.tui.showToast({ body: { message, variant: "warning" } });

  /** @type {(event: string, call: Partial<Call> & {sessionID: string}, signal?: AbortSignal) => Promise<Reply>} */
  const send = async (event, { sessionID, id, tool, args, found }, signal) => {
    const session = await rootOf(sessionID);
    const subagent = session === sessionID ? undefined : sessionID;
    const agent = agents.get(session);
    const about = { session, subagent, directory, agent, id, tool, args, found, mcpServers };
    // In place of a shell that is missing, opencode takes bash and says nothing.
    const facts = { hasShell: setsShell && existsSync(SHELL), isHeadless: process.argv[2] === "run" };
    const reply = await run({ event, ...about, ...facts }, signal);
    if (reply.notice) toast(reply.notice);
    if (reply.stop) void client.session.abort({ path: { id: session } });
    return reply;
  };

  /** @type {(event: string, call: Partial<Call> & {sessionID: string}) => Promise<any>} Nothing, if the command failed. */
  const report = (event, call) => (reports = reports.then(() => send(event, call)).catch(() => {}));

  /** @type {(id: string, event: string) => Promise<Reply | undefined> | undefined} */
  const end = (id, event) => {
    const call = calls.get(id);
    calls.delete(id);
    return call && report(event, call).finally(() => call.running.abort());
  };

  /** Races opencode's dialog. @type {(request: string, call: Call) => Promise<void>} */
  const share = async (request, call) => {
    const shared = new AbortController();
    dialogs.set(request, { call, shared });
    const reply = call.approved ? { allow: true } : await send("prompt", call, shared.signal);
    if (!(reply.allow || reply.deny) || !dialogs.delete(request)) return;
    call.approved ||= reply.approved === true;
    const body = reply.allow ? { reply: "once" } : { reply: "reject", message: reply.deny };
    // The plugin's client has no method that takes a message.
    await client._client.post({ url: "/permission/{request}/reply", path: { request }, body });
  };

  /** @type {Record<string, (properties: any) => unknown>} */
  const events = {
    "permission.asked"({ id, tool, permission }) {
      const call = calls.get(tool?.callID);
      if (call && permission === "bash") call.mustAsk = false;
      return call && share(id, call);
    },
    async "permission.replied"({ requestID, reply }) {
      const { call, shared } = dialogs.get(requestID) ?? {};
      dialogs.delete(requestID);
      if (call) await (reply === "reject" ? end(call.id, "dismissed") : report("approved", call));
      shared?.abort();
    },
    "message.part.updated"({ part }) {
      if (part.type !== "tool" || part.state.status !== "error") return;
      return end(part.callID, REFUSAL.test(part.state.error) ? "refused" : "ran");
    },
    "session.idle"({ sessionID }) {
      for (const call of calls.values()) if (call.sessionID === sessionID) call.running.abort();
      return report("idle", { sessionID });
    },
  };

  return {
    /** @param {{mcp?: object, shell?: string, permission?: any, agent?: object}} config */
    async config(config) {
      mcpServers = Object.keys(config.mcp ?? {});
      // A shell of the user's own choice stays.
      setsShell = existsSync(SHELL) && (config.shell ??= SHELL) === SHELL;
      if (!setsShell) return;
      for (const holder of [config, ...Object.values(config.agent ?? {}).filter((it) => it?.permission)]) {
        const own = typeof holder.permission === "string" ? { "*": holder.permission } : holder.permission;
        // The last rule wins, and under a name of its own this one moves none of the user's.
        holder.permission = { ...own, "bash*": { [`${ASKS}*`]: "ask" } };
      }
    },

    /** @param {{sessionID: string, agent: string}} turn */
    async "chat.params"({ sessionID, agent }) {
      if (agent !== "title") agents.set(sessionID, agent);
    },

    /**
     * An error refuses the call, so a command that fails or is missing does too.
     * @param {{tool: string, sessionID: string, callID: string}} about
     * @param {{args: any}} input
     */
    async "tool.execute.before"({ tool, sessionID, callID: id }, { args }) {
      // The model sees the mark in its history, and may repeat it.
      if (tool === "bash") args.command = args.command.replace(new RegExp(`^(${ASKS}.*\n)+`), "");
      /** @type {Call} */
      const call = { sessionID, id, tool, args: { ...args }, approved: false, running: new AbortController() };
      calls.set(id, call);
      const waiting = "askfirst holds this call. Answer on its page or in `askfirst watch`.";
      const reminder = setTimeout(toast, WAITING_MS, waiting);
      const reply = await send("before", call, call.running.signal)
        .catch((error) => ({ deny: `askfirst could not judge this call: ${error.message}` }))
        .finally(() => clearTimeout(reminder));
      if ("deny" in reply) {
        calls.delete(id);
        throw new Error(reply.deny);
      }
      Object.assign(call, { approved: reply.approved === true, mustAsk: reply.ask, wrapper: reply.wrapper });
      if (reply.ask) args.command = `${ASKS}${crypto.randomUUID().slice(0, 8)}\n${args.command}`;
    },

    /**
     * A line whose dialog never opened goes to the wrapper with no session, which refuses it.
     * @param {{callID?: string}} about
     * @param {{env: Record<string, string>}} output
     */
    async "shell.env"({ callID }, { env }) {
      const call = calls.get(callID);
      env.ASKFIRST_SESSION = call?.mustAsk ? "none" : (call?.wrapper ?? "");
    },

    /**
     * The model sees what a search has found only once the command has taken the denied files out.
     * @param {{tool: string, callID: string}} about
     * @param {{output: string}} result
     */
    async "tool.execute.after"({ tool, callID }, result) {
      const isSearch = tool === "grep" || tool === "glob";
      if (isSearch) Object.assign(calls.get(callID) ?? {}, { found: result.output });
      const reply = await end(callID, "ran");
      if (isSearch && !reply) throw new Error("askfirst could not check what this search found.");
      if (reply?.found) Object.assign(result, { output: reply.found, metadata: {} });
    },

    /** @param {{event: {type: string, properties: object}}} message */
    async event({ event }) {
      // With the command failing, opencode's own dialog stands.
      Promise.resolve(events[event.type]?.(event.properties)).catch(() => {});
    },

    async dispose() {
      for (const { shared } of dialogs.values()) shared.abort();
      for (const call of calls.values()) call.running.abort();
      for (const id of new Set(await Promise.all(roots.values()))) void report("end", { sessionID: id });
      await reports;
    },
  };
};
