import { drawBlocks } from "./blocks.js";
import { clock } from "./dates.js";
import { h, sync } from "./dom.js";
import { state, user } from "./store.js";
import { mrkdwn } from "./text.js";

// showMessages fills a scrolling list, and follows its end unless the reader has
// scrolled away. With openThread, a message leads to its replies, and
// previews the last of them among all.
export function showMessages(list, messages, openThread, all = []) {
  const lastReplies = new Map(all.filter((m) => m.threadTs && !m.onlyFor).map((m) => [m.threadTs, m]));
  const item = (message, lastReply) => ({ data: [state.me, message, lastReply], draw: () => drawMessage(message, openThread, lastReply) });
  const atEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 60;
  sync(list, messages.map((message) => item(message, lastReplies.get(message.ts))));
  if (atEnd) list.scrollTop = list.scrollHeight;
}

export function avatar(author) {
  if (author.id === state.bot) return h("img", { class: "avatar", src: "/static/icon.svg", alt: "" });
  const initials = author.realName.split(/\s+/, 2).map((word) => [...word][0]);
  const element = h("span", { class: "avatar", "aria-hidden": "true" }, initials);
  const hue = [...author.id].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 360, 0);
  element.style.background = `hsl(${hue} 45% 40%)`;
  return element;
}

const badges = { bot: "App", guest: "Guest", outsider: "External" };

function drawMessage(message, openThread, lastReply) {
  const author = user(message.user);
  const sent = new Date(message.ts * 1000);
  const surface = { locate: () => ({ channel: message.channel, ts: message.ts }), folds: true };
  return h("article", { class: message.onlyFor ? "message ephemeral" : "message", "data-ts": message.ts },
    message.onlyFor && h("p", { class: "only-you" }, "Only visible to you"),
    avatar(author),
    h("div", { class: "content" },
      h("p", { class: "byline" },
        h("strong", {}, author.realName),
        badges[author.kind] && h("span", { class: "badge" }, badges[author.kind]),
        h("time", { datetime: sent.toISOString() }, clock(sent))),
      message.blocks ? drawBlocks(message.blocks, surface) : h("div", { class: "prose" }, mrkdwn(message.text, message.parse === "none")),
      openThread && !message.onlyFor && threadButton(message, openThread, lastReply)));
}

function threadButton({ replies, threadTs, ts }, openThread, lastReply) {
  const onclick = () => openThread(threadTs ?? ts);
  if (replies === 0) return h("button", { class: "button start-thread", onclick }, "Reply in thread");
  return h("button", { class: "replies", onclick },
    h("span", { class: "link" }, replies === 1 ? "1 reply" : `${replies} replies`),
    lastReply && h("span", { class: "preview" }, preview(lastReply)));
}

// preview is a reply's first block, as plain words.
function preview({ blocks, text }) {
  return (blocks ? drawBlocks(blocks.slice(0, 1), {}) : h("div", {}, mrkdwn(text))).textContent;
}
