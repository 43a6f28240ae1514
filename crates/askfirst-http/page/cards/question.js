// An agent's questions, as a form.

/** @import { Child } from "../ui/dom.js" */
import { h } from "../ui/dom.js";
import { choice, form, group, newId, submitButton } from "../ui/forms.js";

/** @typedef {{ label: string, description?: string, preview?: string }} Option */
/** @typedef {{ question: string, options?: Option[], multiSelect?: boolean }} Question */

/** @param {any} it */
const isQuestion = (it) =>
  typeof it?.question === "string" &&
  (it.options === undefined ||
    (Array.isArray(it.options) && it.options.every((/** @type {any} */ option) => typeof option?.label === "string")));

/**
 * @param {Wire.Request} request
 * @returns {Question[] | undefined} Nothing unless they are well formed.
 */
export function questionsIn({ operation, input: { questions } }) {
  const isForm = operation.kind === "question" && Array.isArray(questions) && questions.length > 0;
  return isForm && questions.every(isQuestion) ? questions : undefined;
}

/** @param {Question} question */
function ask({ question, options = [], multiSelect }) {
  const [name, type] = [newId(), multiSelect ? "checkbox" : "radio"];
  const prompt = options.length > 0 ? "Something else" : "Your answer";
  const own = h("input", { type: "text", "aria-label": prompt, placeholder: `${prompt}…`, autocomplete: "off" });
  const choices = options.map(({ label, description, preview }) =>
    choice({ type, name }, label, [
      description,
      typeof preview === "string" && h("code", { class: "preview" }, preview),
    ]),
  );
  const element = group([question, multiSelect && h("small", {}, " Choose any")], choices, own);
  const boxes = choices.flatMap((it) => it.querySelector("input") ?? []);
  if (!multiSelect) {
    own.addEventListener("input", () => boxes.forEach((box) => (box.checked = false)));
    for (const box of boxes) box.addEventListener("change", () => (own.value = ""));
  }
  const read = () => {
    const labels = options.filter((_, index) => boxes[index].checked).map((option) => option.label);
    const answer = [...labels, own.value.trim()].filter(Boolean).join(", ");
    if (!answer) throw new Error(`This still needs an answer: ${question}`);
    return [question, answer];
  };
  return { element, read };
}

/**
 * @param {Question[]} questions
 * @param {Child} otherButtons
 * @param {(answers: Record<string, string>) => Promise<void>} submit
 */
export function questionForm(questions, otherButtons, submit) {
  const asked = questions.map(ask);
  const elements = asked.map((it) => it.element);
  return form(elements, [submitButton("Answer"), otherButtons], () =>
    submit(Object.fromEntries(asked.map((it) => it.read()))),
  );
}
