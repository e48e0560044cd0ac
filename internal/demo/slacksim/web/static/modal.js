import { drawBlocks } from "./blocks.js";
import { $, h } from "./dom.js";
import { fieldsOf, showErrors, valuesOf } from "./inputs.js";
import { act } from "./store.js";

const dialog = $("modal");
let shown;

dialog.addEventListener("cancel", (event) => {
  event.preventDefault(); // the server closes it, and may show the modal beneath
  act("close");
});

export function showModal(view) {
  if (!view) {
    shown = undefined;
    dialog.close();
    dialog.replaceChildren();
    return;
  }
  if (view.hash === shown?.hash && dialog.open) return;
  const typed = view.id === shown?.id ? valuesOf(fieldsOf(dialog).filter((field) => survives(field, view))) : {};
  shown = view;
  dialog.replaceChildren(form(view, { ...view.values, ...typed }));
  if (!dialog.open) dialog.showModal();
  (dialog.querySelector("[autofocus]") ?? dialog.querySelector(".body")).focus();
}

// An update keeps what was typed in an input that keeps both its ids.
function survives({ dataset }, view) {
  return view.blocks?.some((block) => block.block_id === dataset.block && block.element?.action_id === dataset.action);
}

function form(view, values) {
  const locate = () => ({ view: view.id, hash: view.hash, values: valuesOf(fieldsOf(dialog)) });
  const close = () => act("close");
  const submit = view.submit ? h("button", { class: "button large primary" }, view.submit) : null;
  const onsubmit = async (event) => {
    event.preventDefault();
    if (!submit || submit.hasAttribute("aria-busy")) return;
    submit.setAttribute("aria-busy", "true");
    const { fieldErrors } = await act("submit", locate());
    submit.removeAttribute("aria-busy");
    showErrors(event.target, fieldErrors ?? {});
  };
  return h("form", { onsubmit },
    h("header", {},
      h("img", { class: "avatar", src: "/static/icon.svg", alt: "" }),
      h("h2", { id: "modal-title" }, view.title),
      h("button", { type: "button", class: "dismiss", "aria-label": "Close", onclick: close }, "×")),
    h("div", { class: "body", tabindex: -1 }, drawBlocks(view.blocks, { locate, values })),
    h("footer", {}, h("button", { type: "button", class: "button large", onclick: close }, view.close || (submit ? "Cancel" : "Close")), submit));
}
