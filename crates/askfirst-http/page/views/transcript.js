// A session's events as a conversation.

import { fields } from "../cards/body.js";
import { endingView } from "../cards/card.js";
import { endingOf } from "../net/endings.js";
import { append, fill, h } from "../ui/dom.js";
import { gist } from "../ui/format.js";
import { badge } from "../ui/layout.js";
import { prose } from "../ui/prose.js";
import { MODES } from "./authority.js";

/** Output up to this long shows without a click. */
const SHORT_OUTPUT = { lines: 8, characters: 600 };

/** @typedef {{ element: HTMLElement, state: HTMLElement, details: HTMLElement }} Call */

export class Transcript {
  element = h("div", { class: "transcript", role: "log", "aria-label": "Transcript" });
  /** @type {Map<string, Call>} Calls with no result yet, by the agent's id. */
  #calls = new Map();
  /** @type {Map<string, Call | undefined>} By the id of the request that holds them. */
  #held = new Map();
  /** @type {HTMLElement | undefined} The text that is still being written. */
  #draft;
  #cwd;

  /** @param {string} cwd */
  constructor(cwd) {
    this.#cwd = cwd;
  }

  /** @param {Wire.Event} event */
  add(event) {
    switch (event.type) {
      case "stream_delta":
        if (!event.event.delta?.text || event.parentToolUseId) break;
        this.#draft ??= this.element.appendChild(h("div", { class: "prose draft", "aria-hidden": "true" }));
        append(this.#draft, event.event.delta.text);
        break;
      case "user_message":
      case "assistant_message":
        if (event.type === "assistant_message") {
          this.#draft?.remove();
          this.#draft = undefined;
        }
        for (const block of blocksOf(event.message.content)) this.#addBlock(block, event.type === "user_message");
        break;
      case "permission_requested": {
        const call =
          this.#calls.get(event.request.toolUseId) ?? this.#addCall(event.request.toolName, event.request.input);
        this.#held.set(event.request.id, call);
        fill(call.state, badge("Needs an answer", "warn"));
        break;
      }
      case "permission_resolved": {
        const call = this.#held.get(event.requestId);
        if (call) fill(call.state, endingView(endingOf(event, "")));
        this.#held.delete(event.requestId);
        break;
      }
      case "permission_mode_changed":
        this.#note(`Permissions are now ${MODES[event.mode].label}`);
        break;
      case "turn_result":
        this.#draft = undefined;
        if (event.isError) this.#note(event.errors?.join("\n") || event.subtype, "failure");
        break;
      case "session_error":
        this.#note(event.message, "failure");
        break;
      case "session_closed":
        this.#note("The session is closed");
        break;
    }
  }

  /**
   * @param {Wire.Block} block
   * @param {boolean} isUsers
   */
  #addBlock(block, isUsers) {
    if (block.type === "text") {
      this.element.append(isUsers ? h("div", { class: "prompt" }, block.text) : prose(block.text));
    } else if (block.type === "thinking" && block.thinking) {
      this.element.append(h("details", { class: "thinking" }, h("summary", {}, "Thinking"), prose(block.thinking)));
    } else if (block.type === "tool_use") {
      this.#calls.set(block.id, this.#addCall(block.name, block.input));
    } else if (block.type === "tool_result") {
      const call = this.#calls.get(block.tool_use_id) ?? this.#addCall("Result", {});
      this.#calls.delete(block.tool_use_id);
      const text = blocksOf(block.content ?? [])
        .map((it) => (it.type === "text" ? it.text : `[${it.type}]`))
        .join("\n")
        .trimEnd();
      const isShort = text.length <= SHORT_OUTPUT.characters && text.split("\n").length <= SHORT_OUTPUT.lines;
      if (text) (isShort ? call.element : call.details).append(h("pre", { class: "output" }, text));
      if (!call.state.hasChildNodes())
        fill(call.state, block.is_error ? badge("Failed", "bad") : badge("Done", "plain"));
    }
  }

  /**
   * @param {string} tool
   * @param {Wire.Input} input
   * @returns {Call}
   */
  #addCall(tool, input) {
    const state = h("span", { class: "state" });
    const details = h(
      "details",
      {},
      h("summary", {}, h("b", {}, tool), h("code", {}, gist(input, this.#cwd)), state),
      fields(input),
    );
    return { element: this.element.appendChild(h("div", { class: "call" }, details)), state, details };
  }

  /** @param {string} text */
  #note(text, kind = "") {
    this.element.append(h("p", { class: `note ${kind}` }, text));
  }
}

/**
 * @param {string | Wire.Block[]} content
 * @returns {Wire.Block[]}
 */
const blocksOf = (content) => (typeof content === "string" ? [{ type: "text", text: content }] : content);
