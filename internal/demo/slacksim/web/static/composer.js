import { h } from "./dom.js";
import { avatar } from "./messages.js";
import { act, state } from "./store.js";

// toWire turns what was typed into Slack's form: escaped, with known names as mentions.
function toWire(text) {
  if (text.startsWith("/")) return text;
  const escaped = text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  return escaped.replace(/(?<!\w)@([\w.-]*\w)/g, (typed, name) => {
    const user = state.users.find((u) => u.name.toLowerCase() === name.toLowerCase());
    const group = state.groups?.find((g) => g.handle === name);
    return user ? `<@${user.id}>` : group ? `<!subteam^${group.id}>` : typed;
  });
}

// composer returns a message box. destination() gives the {channel, ts} to send to.
export function composer(destination) {
  const box = h("textarea", { rows: 1, "aria-label": "Message", oninput: suggest, onkeydown });
  const suggestions = h("div", { class: "suggestions" });
  const form = h("form", { class: "composer", onsubmit }, suggestions, box, h("button", { class: "button primary" }, "Send"));

  function suggest() {
    const before = box.value.slice(0, box.selectionStart);
    const partial = /(?<!\w)@([\w.-]*)$/.exec(before)?.[1].toLowerCase();
    const users = partial === undefined ? [] : state.users.filter((u) => u.name.toLowerCase().startsWith(partial));
    suggestions.replaceChildren(...users.slice(0, 6).map((user) => {
      const onclick = () => {
        box.setRangeText(`${user.name} `, before.length - partial.length, before.length, "end");
        box.focus();
        suggest();
      };
      return h("button", { type: "button", onclick }, avatar(user), h("strong", {}, user.realName), `@${user.name}`);
    }));
  }

  function onkeydown(event) {
    if (event.shiftKey || event.isComposing) return;
    const first = suggestions.firstChild;
    if (event.key === "Escape") suggestions.replaceChildren();
    if (event.key !== "Enter" && !(event.key === "Tab" && first)) return;
    event.preventDefault();
    if (first) first.click();
    else form.requestSubmit();
  }

  async function onsubmit(event) {
    event.preventDefault();
    const text = box.value.trim();
    if (!text) return;
    box.value = "";
    suggest();
    const log = form.parentElement.querySelector("[role=log]");
    log.scrollTop = log.scrollHeight;
    const { problem } = await act("say", { ...destination(), text: toWire(text) });
    if (problem) box.value ||= text;
  }

  return { form, box };
}
