// Block Kit. The server has already checked it, so nothing here does.

import { $, h } from "./dom.js";
import { inputBlock } from "./inputs.js";
import { act } from "./store.js";
import { isSafeURL, mrkdwn, richText, textObject } from "./text.js";

// drawBlocks draws blocks for a surface: {locate(), values?}. What locate returns
// tells the server where a click happened.
export function drawBlocks(blocks, surface) {
  return h("div", { class: "blocks" }, (blocks ?? []).map((block) => (kinds[block.type] ?? undrawn)(block, surface)));
}

const prose = (...children) => h("div", { class: "prose" }, children);
const undrawn = (part) => h("span", { class: "undrawn" }, part.alt_text ?? part.type);
const richParts = (block) => block.elements.map(richText);

const kinds = {
  header: (block) => h("h3", { class: "prose" }, textObject(block.text)),
  divider: () => h("hr"),
  rich_text: (block) => prose(richParts(block)),
  markdown: (block) => prose(mrkdwn(block.text.replace(/\*\*|~~/g, (marks) => marks[0]))),
  input: (block, surface) => inputBlock(block, surface.values?.[block.block_id] ?? []),
  context: (block) => h("div", { class: "context" }, block.elements.map((e) => (e.text ? prose(textObject(e)) : undrawn(e)))),
  actions: (block, surface) => h("div", { class: "actions" }, block.elements.map((e) => control(e, block, surface))),
  table: (block) => h("div", { class: "table" }, h("table", {}, block.rows.map((row) => h("tr", {}, row.map((cell, i) => tableCell(cell, block.column_settings?.[i])))))),
  task_card: (block) => h("div", { class: "tasks" }, task(block)),
  plan: (block) => h("details", { class: "tasks", open: true }, h("summary", {}, block.title), (block.tasks ?? []).map(task)),
  section: (block, surface) => h("div", { class: "section" },
    h("div", {},
      block.text && sectionText(block, surface),
      block.fields && h("div", { class: "fields" }, block.fields.map((field) => prose(textObject(field))))),
    block.accessory && control(block.accessory, block, surface)),
};

const tableCell = (cell, column) => h("td", { class: `prose ${column?.align ?? ""}` }, cell.text ?? richParts(cell));

const taskIcons = { pending: "○", in_progress: "◐", complete: "✓", error: "!" };
const task = (card) => h("div", { class: `task ${card.status}` },
  h("span", { role: "img", "aria-label": card.status.replace("_", " ") }, taskIcons[card.status]),
  h("div", {}, prose(card.title), [card.details, card.output].map((text) => text && h("div", { class: "context" }, prose(richParts(text))))));

// Slack folds a long section of a message unless the block says not to.
function sectionText(block, surface) {
  const text = prose(textObject(block.text));
  const long = text.textContent.length > 700 || text.textContent.split("\n").length > 6;
  if (!long || block.expand || !surface.folds) return text;
  text.classList.add("folded");
  const toggle = (event) => (event.target.textContent = text.classList.toggle("folded") ? "See more" : "See less");
  return [text, h("button", { class: "link", onclick: toggle }, "See more")];
}

function control(element, block, surface) {
  if (element.type !== "button") return undrawn(element);
  const button = h("button", { type: "button", class: `button ${element.style ?? ""}`, "aria-label": element.accessibility_label }, textObject(element.text));
  button.addEventListener("click", async () => {
    const click = { ...surface.locate(), blockId: block.block_id, actionId: element.action_id, value: element.value };
    if (element.confirm && !(await confirmed(element.confirm))) return;
    if (element.url && isSafeURL(element.url)) visit(element.url);
    button.setAttribute("aria-busy", "true");
    await act("click", click);
    button.removeAttribute("aria-busy");
  });
  return button;
}

// visit goes through a real link, so that a permalink is caught like any other.
function visit(url) {
  const link = document.body.appendChild(h("a", { href: url, target: "_blank", rel: "noopener noreferrer" }));
  link.click();
  link.remove();
}

function confirmed(question) {
  const dialog = $("confirm");
  const answer = (value, label, style) => h("button", { class: `button large ${style}`, onclick: () => dialog.close(value) }, textObject(label));
  dialog.replaceChildren(
    h("header", {}, h("h2", { id: "confirm-title" }, textObject(question.title))),
    h("div", { class: "body" }, prose(textObject(question.text))),
    h("footer", {}, answer("no", question.deny, ""), answer("yes", question.confirm, question.style ?? "primary")));
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}
