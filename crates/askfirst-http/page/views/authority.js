// Presets and modes: their names, and choosing one.

import { server } from "../net/server.js";
import { h } from "../ui/dom.js";
import { choice, dialog } from "../ui/forms.js";

/** @type {Record<Wire.Mode, { label: string, detail: string, preset?: Wire.Preset }>} */
export const MODES = {
  default: {
    label: "Read only",
    preset: "read-only",
    detail: "Reads in the workspace run. Changes, and anything outside the sandbox, ask first.",
  },
  acceptEdits: {
    label: "Workspace write",
    preset: "workspace-write",
    detail: "Edits in the workspace run too. Anything beyond it asks first.",
  },
  bypassPermissions: {
    label: "Full access",
    preset: "danger-full-access",
    detail: "Everything runs unasked, with no sandbox. Your deny and ask rules still hold.",
  },
  plan: { label: "Plan", detail: "Changes are refused until you approve a plan." },
  dontAsk: { label: "Don't ask", detail: "Whatever would ask is refused." },
  auto: { label: "Auto", detail: "Like Workspace write, but a model judges the rest and asks when it is unsure." },
};

export const ALL_MODES = /** @type {Wire.Mode[]} */ (Object.keys(MODES));
export const PRESET_MODES = ALL_MODES.filter((mode) => MODES[mode].preset);

/** @param {Wire.Mode} mode */
export const isBanned = (mode) =>
  (mode === "bypassPermissions" && server.disableBypass) || (mode === "auto" && server.disableAutoMode);

/**
 * Radio buttons named `mode`.
 * @param {Wire.Mode[]} modes
 * @param {Wire.Mode} [current]
 */
export const modeChoices = (modes, current) =>
  modes.map((mode) =>
    choice(
      { type: "radio", name: "mode", value: mode, required: true, checked: mode === current, disabled: isBanned(mode) },
      MODES[mode].label,
      isBanned(mode) ? "Forbidden by the server's configuration." : MODES[mode].detail,
    ),
  );

/** @param {string} who */
export const confirmFullAccess = (who) =>
  dialog({
    title: "Give Full access?",
    fields: h(
      "p",
      {},
      `${who} will run commands, change files and use the network as you, without asking and with no sandbox.`,
    ),
    action: "Give Full access",
    isDangerous: true,
  });
