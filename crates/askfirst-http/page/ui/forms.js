// Buttons, fields, forms and dialogs.

/** @import { Attributes, Child } from "./dom.js" */
import { fill, h } from "./dom.js";
import { complain, explain } from "./messages.js";

let lastId = 0;
export const newId = () => `id-${++lastId}`;

/**
 * A button that ignores presses while its work is under way, and shows a failure as a message.
 * @param {Child} label
 * @param {() => unknown} work
 * @param {Attributes} [attributes]
 */
export function button(label, work, attributes = {}) {
  const element = h("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", () => once(element, work, complain));
  return element;
}

/**
 * A form that shows a failure above its buttons, and keeps what was typed.
 * @param {Child} fields
 * @param {Child} buttons
 * @param {(values: Record<string, string>) => unknown} submit
 */
export function form(fields, buttons, submit) {
  const problem = h("p", { class: "problem-text", role: "alert" });
  const element = h("form", {}, fields, problem, h("div", { class: "buttons" }, buttons));
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    fill(problem);
    const values = Object.fromEntries(Array.from(new FormData(element), ([name, value]) => [name, String(value)]));
    void once(
      element,
      () => submit(values),
      (error) => fill(problem, explain(error)),
    );
  });
  element.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) element.requestSubmit();
  });
  return element;
}

/**
 * @param {HTMLElement} element
 * @param {() => unknown} work
 * @param {(error: unknown) => void} fail
 */
async function once(element, work, fail) {
  if (element.classList.contains("busy")) return;
  element.classList.add("busy");
  try {
    await work();
  } catch (error) {
    fail(error);
  } finally {
    element.classList.remove("busy");
  }
}

/** @param {Child} label */
export const submitButton = (label, kind = "primary") => h("button", { class: kind }, label);

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {Child} [hint]
 */
export function field(label, control, hint) {
  control.id = newId();
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  const below = hint && h("p", { class: "hint", id: `${control.id}-hint` }, hint);
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control, below);
}

/**
 * @param {string} name
 * @param {[value: string, label: string][]} options
 * @param {string} [chosen]
 */
export const select = (name, options, chosen) =>
  h(
    "select",
    { name },
    options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );

/**
 * A radio button or checkbox, with its label.
 * @param {Attributes} input
 * @param {Child} label
 * @param {Child} [detail]
 */
export const choice = (input, label, detail) =>
  h(
    "label",
    { class: "choice" },
    h("input", input),
    h("span", {}, h("b", {}, label), detail && h("small", {}, detail)),
  );

/**
 * @param {Child} legend
 * @param {Child[]} members
 */
export const group = (legend, ...members) => h("fieldset", {}, h("legend", {}, legend), members);

/**
 * Shows a form in a modal dialog, which closes once `submit` succeeds, unless that gives `false`.
 * @param {{ title: string, fields: Child, action: string, isDangerous?: boolean }} content
 * @param {(values: Record<string, string>) => unknown} [submit]
 * @returns {Promise<boolean>} Whether it was submitted.
 */
export function dialog({ title, fields, action, isDangerous }, submit) {
  const id = newId();
  const cancel = button("Cancel", () => element.close(), { autofocus: isDangerous });
  const body = form(fields, [submitButton(action, isDangerous ? "danger" : "primary"), cancel], async (values) => {
    if ((await submit?.(values)) !== false) element.close("submitted");
  });
  const element = h("dialog", { "aria-labelledby": id }, h("h2", { id }, title), body);
  document.body.append(element);
  element.showModal();
  return new Promise((resolve) => {
    element.addEventListener("close", () => {
      element.remove();
      resolve(element.returnValue === "submitted");
    });
  });
}
