// One session: its transcript, its requests and its controls.

import { cardStack, isCardPointedAt } from "../cards/stack.js";
import { Refusal, get, isRefusal, route, send } from "../net/api.js";
import { server } from "../net/server.js";
import { follow } from "../net/socket.js";
import { every, fill, h } from "../ui/dom.js";
import { agentName, shorten } from "../ui/format.js";
import { button, dialog, form, group, submitButton } from "../ui/forms.js";
import { facts, heading } from "../ui/layout.js";
import { complain, explain } from "../ui/messages.js";
import { ALL_MODES, MODES, confirmFullAccess, modeChoices } from "./authority.js";
import { statusBadge } from "./sessions.js";
import { Transcript } from "./transcript.js";

/** How many of the latest events are replayed unless the user asks for all. */
const REPLAYED = 5000;
/** How near the end of the page the reader must be for it to follow new text. */
const FOLLOWING_PX = 160;

/**
 * @param {AbortSignal} signal
 * @param {string} id
 */
export function sessionView(signal, id) {
  const element = h("div", { class: "session" });
  let attachment = new AbortController();
  const load = async (replayed = REPLAYED) => {
    /** @type {{ session: Wire.Session }} */
    const { session } = await get(route`/v1/sessions/${id}`);
    if (signal.aborted) return;
    attachment.abort();
    attachment = new AbortController();
    const afterSeq = Math.max(0, session.lastSeq - replayed);
    const earlier = afterSeq > 0 && button("Show the earlier messages", () => load(Infinity), { class: "more" });
    fill(element, attach(session, afterSeq, earlier, attachment.signal));
    element.querySelector("h1")?.focus({ preventScroll: true });
  };
  signal.addEventListener("abort", () => attachment.abort());
  load().catch((error) =>
    fill(element, heading("Session", explain(error), h("a", { class: "button", href: "#/sessions" }, "All sessions"))),
  );
  return element;
}

/**
 * @param {Wire.Session} session Kept up to date from its events.
 * @param {number} lastSeq
 * @param {import("../ui/dom.js").Child} earlier
 * @param {AbortSignal} signal
 */
function attach(session, lastSeq, earlier, signal) {
  const transcript = new Transcript(session.cwd);
  const followEnd = follower(transcript.element);
  /** @type {Wire.Event[]} Held back while they would push a card from under the pointer. */
  const unshown = [];
  const showEvents = () => {
    followEnd();
    for (const event of unshown.splice(0)) transcript.add(event);
  };
  every(250, signal, () => unshown.length > 0 && !isCardPointedAt() && showEvents());
  const command = follow({
    signal,
    path: () => route`/v1/sessions/${session.id}/ws?afterSeq=${lastSeq}`,
    onDown: () =>
      void get(route`/v1/sessions/${session.id}`).catch(
        (error) => isRefusal(error, 404) && location.replace("#/sessions"),
      ),
    onFrame(/** @type {Wire.SessionFrame} */ frame) {
      if (frame.type === "protocol_error") return complain(frame.message);
      if (frame.type === "attached") {
        Object.assign(session, frame.session);
        return showState();
      }
      const { event } = frame;
      lastSeq = event.seq;
      unshown.push(event);
      const isReplayed = event.seq <= session.lastSeq;
      if (isReplayed || !isCardPointedAt()) showEvents();
      if (!isReplayed && applyTo(session, event)) showState();
    },
  });

  const [title, summary] = [h("span", {}), h("span", {})];
  const permissions = button("", () => changeMode(session, command));
  const abort = button("Abort", () => send("POST", route`/api/sessions/${session.id}/abort`));
  const close = button("Close", () => closeSession(command));
  const remove = button("Delete", () => deleteSession(session), { class: "refuse" });
  const prompt = composer(session, abort);

  function showState() {
    const isOver = session.status === "closed" || session.status === "failed";
    const isOutside = session.runner === "gate";
    fill(title, session.title ?? "New session");
    fill(summary, statusBadge(session.status), " ", facts(agentName(session.runner), session.model, session.cwd));
    fill(permissions, `Permissions: ${MODES[session.permissionMode].label}`);
    permissions.classList.toggle("refuse", session.permissionMode === "bypassPermissions");
    abort.disabled = session.status === "idle";
    permissions.hidden = isOver;
    // An outside agent's session is named by its key, so a closed one would refuse that agent for good.
    prompt.hidden = close.hidden = isOver || isOutside;
    remove.hidden = !close.hidden;
  }

  showState();
  const cards = cardStack(signal, {
    only: (entry) => entry.sessionId === session.id,
    below: transcript.element,
    onChange: followEnd,
  });
  return [heading(title, summary, permissions, close, remove), earlier, transcript.element, cards, prompt];
}

/**
 * @param {Wire.Session} session
 * @param {Wire.Event} event
 * @returns {boolean} Whether the event is one that changes it.
 */
function applyTo(session, event) {
  if (event.type === "status_changed") session.status = event.status;
  else if (event.type === "permission_mode_changed") session.permissionMode = event.mode;
  else if (event.type === "user_message" && typeof event.message.content === "string")
    session.title ??= shorten(event.message.content, 77);
  else return false;
  return true;
}

/**
 * Returns what to call as content is added, to keep a reader who is at the end there.
 * @param {HTMLElement} element
 */
function follower(element) {
  let isDue = false;
  let height = 0;
  return () => {
    if (isDue) return;
    isDue = true;
    requestAnimationFrame(() => {
      isDue = false;
      if (!element.isConnected) return;
      const wasAtEnd = scrollY + innerHeight >= height - FOLLOWING_PX;
      if (height === document.documentElement.scrollHeight) return;
      height = document.documentElement.scrollHeight;
      const isAnswering =
        isCardPointedAt() ||
        document.querySelector(".card:not(.ended):focus-within, .card:not(.ended) ~ .card:not(.ended)");
      if (wasAtEnd && !isAnswering) scrollTo(0, height);
    });
  };
}

/**
 * @param {Wire.Session} session
 * @param {HTMLElement} abort
 */
function composer({ id, runner, model }, abort) {
  const isDirect = runner === "builtin" && (model === "direct" || !server.hasModel);
  const placeholder = isDirect ? "!ls runs in the sandbox; !!ls asks for the host" : "Tell the agent what to do";
  const box = h("textarea", { name: "text", rows: 2, required: true, "aria-label": "Prompt", placeholder });
  const element = form(box, [submitButton("Send"), abort], async ({ text }) => {
    const post = () => send("POST", route`/api/sessions/${id}/prompt`, { text });
    await post().catch((error) => {
      if (!(error instanceof Refusal && error.code === "pending_save")) throw error;
      return send("POST", route`/api/sessions/${id}/save`).then(post);
    });
    if (box.value === text) box.value = "";
  });
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    element.requestSubmit();
  });
  element.className = "composer";
  return element;
}

/**
 * @param {Wire.Session} session
 * @param {(command: object) => void} command
 */
function changeMode(session, command) {
  const fields = group("What may this session do without asking?", modeChoices(ALL_MODES, session.permissionMode));
  return dialog({ title: "Permissions", fields, action: "Apply" }, async (values) => {
    const mode = /** @type {Wire.Mode} */ (values.mode);
    if (mode === session.permissionMode) return true;
    if (mode === "bypassPermissions" && !(await confirmFullAccess("This session's agent"))) return false;
    // /api knows only the presets, and changes only a session at rest.
    const { preset } = MODES[mode];
    if (preset && session.status === "idle")
      await send("PUT", route`/api/sessions/${session.id}/permission`, { preset });
    else command({ type: "set_permission_mode", mode });
    return true;
  });
}

/** @param {(command: object) => void} command */
function closeSession(command) {
  const fields = h("p", {}, "Its agent stops, and what it has asked is denied. The transcript is kept.");
  return dialog({ title: "Close this session?", fields, action: "Close session", isDangerous: true }, () =>
    command({ type: "close" }),
  );
}

/** @param {Wire.Session} session */
function deleteSession({ id }) {
  const fields = h("p", {}, "Its transcript is removed for good. Its decisions stay in History.");
  return dialog({ title: "Delete this session?", fields, action: "Delete session", isDangerous: true }, async () => {
    await send("DELETE", route`/v1/sessions/${id}`);
    location.hash = "#/sessions";
  });
}
