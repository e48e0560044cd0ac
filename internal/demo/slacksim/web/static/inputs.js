// Input blocks. Each holds a list of strings: its text, or the values of its chosen options.

import { h } from "./dom.js";
import { textObject } from "./text.js";

const readers = new WeakMap();
let serial = 0;

export function inputBlock(block, held) {
  const { element } = block;
  const id = `input-${++serial}`;
  const grouped = element.type === "radio_buttons" || element.type === "checkboxes";
  const attributes = { id, "aria-describedby": `${id}-error ${id}-hint`, "aria-required": String(!block.optional), autofocus: element.focus_on_load };
  const { control, read } = (grouped ? choices : element.options ? select : typed)(element, held, attributes);
  const field = h(grouped ? "fieldset" : "div", { class: "input", "data-block": block.block_id, "data-action": element.action_id },
    h(grouped ? "legend" : "label", { for: !grouped && id }, textObject(block.label), block.optional && h("small", {}, " (optional)")),
    control,
    h("p", { id: `${id}-error`, class: "error", role: "alert" }),
    h("p", { id: `${id}-hint`, class: "hint" }, block.hint && textObject(block.hint)));
  field.addEventListener("input", () => showError(field, ""));
  readers.set(field, read);
  return field;
}

function typed(element, [text = ""], attributes) {
  const numeric = element.type === "number_input" && (element.is_decimal_allowed ? "decimal" : "numeric");
  const control = h(element.multiline ? "textarea" : "input", { ...attributes, placeholder: element.placeholder?.text, inputmode: numeric, autocomplete: "off" });
  control.value = text;
  // A browser rewrites line endings, so text that was not changed goes back as it came.
  const shown = control.value;
  return { control, read: () => [control.value === shown ? text : control.value] };
}

function select(element, held, attributes) {
  const control = h("select", attributes,
    h("option", { value: "" }, element.placeholder?.text ?? "Select an option"),
    element.options.map((option) => h("option", { value: option.value, selected: held.includes(option.value) }, textObject(option.text))));
  return { control, read: () => (control.value ? [control.value] : []) };
}

function choices(element, held, { id, "aria-describedby": describedBy }) {
  const type = element.type === "checkboxes" ? "checkbox" : "radio";
  const control = h("div", {}, element.options.map((option) => h("label", { class: "choice" },
    h("input", { type, name: id, value: option.value, checked: held.includes(option.value), "aria-describedby": describedBy }),
    h("span", {}, textObject(option.text), option.description && h("small", {}, textObject(option.description))))));
  return { control, read: () => [...control.querySelectorAll(":checked")].map((box) => box.value) };
}

function showError(field, text) {
  field.querySelector(".error").textContent = text;
  for (const control of field.querySelectorAll("input, textarea, select")) control.setAttribute("aria-invalid", String(text !== ""));
}

export const fieldsOf = (form) => [...form.querySelectorAll(".input")];
export const valuesOf = (fields) => Object.fromEntries(fields.map((field) => [field.dataset.block, readers.get(field)()]));

export function showErrors(form, byBlock) {
  const errors = new Map(Object.entries(byBlock));
  fieldsOf(form).forEach((field) => showError(field, errors.get(field.dataset.block) ?? ""));
  form.querySelector("[aria-invalid=true]")?.focus();
}
