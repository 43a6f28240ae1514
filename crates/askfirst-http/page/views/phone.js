// The QR code that signs a phone in.

import { send } from "../net/api.js";
import { now, server } from "../net/server.js";
import { every, fill, h, svg } from "../ui/dom.js";
import { duration } from "../ui/format.js";
import { button } from "../ui/forms.js";
import { panel } from "../ui/layout.js";

/** The blank border that a scanner needs, in modules. */
const QUIET_ZONE = 4;

/** @param {AbortSignal} signal */
export function phonePanel(signal) {
  if (!server.publicUrl) {
    const how = [
      "To answer from a phone, put a TLS proxy or tunnel in front of askfirst and set ",
      h("code", {}, "public_url"),
      " in askfirst.toml.",
    ];
    return panel("Phone", h("p", { class: "hint" }, how));
  }
  const shown = h("div", { class: "pairing" });
  const timeLeft = h("p", { class: "hint" });
  let expiresAt = Infinity;
  const tick = () => {
    if (now() < expiresAt) fill(timeLeft, `It works once, and expires in ${duration(expiresAt - now())}.`);
    else fill(shown, h("p", { class: "hint" }, "The code has expired."));
  };
  const pair = async () => {
    /** @type {Wire.Pairing} */
    const pairing = await send("POST", "/v1/pairing");
    expiresAt = pairing.expiresAt;
    fill(
      shown,
      qrCode(pairing.qr),
      h("div", {}, h("p", {}, "Scan it with the phone's camera, or open"), h("code", {}, pairing.url), timeLeft),
    );
    tick();
  };
  every(1000, signal, tick);
  const about = h("p", { class: "hint" }, "A phone that scans the code can do all that this browser can.");
  return panel("Phone", about, shown, h("div", { class: "buttons" }, button("Show a sign-in code", pair)));
}

/** @param {string[]} rows */
function qrCode(rows) {
  const squares = rows.flatMap((row, y) =>
    Array.from(row, (module, x) => (module === "1" ? `M${x} ${y}h1v1h-1z` : "")),
  );
  const side = rows.length + 2 * QUIET_ZONE;
  const attributes = {
    class: "qr",
    viewBox: `${-QUIET_ZONE} ${-QUIET_ZONE} ${side} ${side}`,
    role: "img",
    "aria-label": "QR code of the sign-in link",
  };
  return svg("svg", attributes, svg("path", { d: squares.join("") }));
}
