// Slack's three kinds of text: plain_text, mrkdwn and rich text.

import { liveDate } from "./dates.js";
import { h } from "./dom.js";
import { withEmoji } from "./emoji.js";
import { channel, group, state, user } from "./store.js";

export function textObject(object) {
  if (object.type === "mrkdwn") return mrkdwn(object.text, object.verbatim);
  return object.emoji === false ? object.text : withEmoji(object.text);
}

const unescape = (text) => text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
const mention = (label, mine) => h("span", { class: mine ? "mention mine" : "mention" }, label);
const userMention = (id) => mention(`@${user(id).realName}`, id === state.me);
const groupMention = (id) => mention(`@${group(id).handle}`, group(id).members?.includes(state.me));
const channelMention = (id) => mention(`#${channel(id)?.name ?? "private channel"}`);

export const isSafeURL = (url) => /^(https?:\/\/|mailto:)/i.test(url);

function link(url, label) {
  return isSafeURL(url) ? h("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, label) : label;
}

function controlForm(form) {
  const [target, label] = form.split(/\|(.*)/s).map(unescape);
  if (target.startsWith("@")) return userMention(target.slice(1));
  if (target.startsWith("#")) return channelMention(target.slice(1));
  if (!target.startsWith("!")) return link(target, label ? withEmoji(label) : target);
  const [command, argument, format, url] = target.slice(1).split("^");
  if (command === "subteam") return groupMention(argument);
  if (command !== "date") return mention(`@${command}`, true);
  return link(url ?? "", (format && liveDate(argument, format)) ?? label ?? "");
}

export function mrkdwn(text, verbatim) {
  return text.split(/\n?```\n?(.+?)\n?```\n?/s).map((part, i) => {
    if (i % 2) return h("pre", {}, code(part));
    return part.split(/((?:^(?:>|&gt;).*\n?)+)/m).map((run, j) => {
      if (j % 2 === 0) return inline(run, verbatim);
      return h("blockquote", {}, inline(run.replace(/^(>|&gt;) ?/gm, "").trimEnd(), verbatim));
    });
  });
}

// Control forms work even inside code.
const code = (text) => text.split(/<([^<>]+)>/).map((part, i) => (i % 2 ? controlForm(part) : unescape(part)));

const styleTags = { "*": "strong", _: "em", "~": "s" };
const inlineToken = new RegExp([
  "`(?<code>[^`\\n]+)`",
  "<(?<form>[^<>]+)>",
  "(?<url>https?://[^\\s<>]*[^\\s<>.,;:!?)*_~])",
  "(?<![\\p{L}\\p{N}])(?<broadcast>@(?:here|channel|everyone))\\b",
  "(?<emoji>:[a-z0-9_+-]+:)",
  "(?<![\\p{L}\\p{N}])(?<mark>[*_~])(?!\\s)(?<styled>(?:<[^<>\\n]+>|[^<\\n])+?)(?<!\\s)\\k<mark>(?![\\p{L}\\p{N}])",
].join("|"), "gu");

function inline(text, verbatim) {
  const nodes = [];
  let end = 0;
  for (const match of text.matchAll(inlineToken)) {
    nodes.push(unescape(text.slice(end, match.index)), token(match, verbatim));
    end = match.index + match[0].length;
  }
  return [...nodes, unescape(text.slice(end))];
}

function token({ 0: whole, groups }, verbatim) {
  if (groups.code) return h("code", {}, code(groups.code));
  if (groups.form) return controlForm(groups.form);
  if (groups.mark) return h(styleTags[groups.mark], {}, inline(groups.styled, verbatim));
  if (groups.emoji) return withEmoji(whole);
  if (verbatim) return unescape(whole);
  return groups.url ? link(unescape(whole), unescape(whole)) : mention(whole, true);
}

export function richText(part) {
  if (part.type === "rich_text_list") {
    const items = part.elements.map((item) => h("li", {}, item.elements.map(richSpan)));
    const list = h(part.style === "ordered" ? "ol" : "ul", { start: (part.offset ?? 0) + 1 }, items);
    list.style.marginLeft = `${(part.indent ?? 0) * 24}px`;
    return list;
  }
  const tag = { rich_text_preformatted: "pre", rich_text_quote: "blockquote" }[part.type] ?? "div";
  return h(tag, {}, part.elements.map(richSpan));
}

const richSpans = {
  text: (span) => span.text,
  link: (span) => link(span.url, span.text || span.url),
  user: (span) => userMention(span.user_id),
  usergroup: (span) => groupMention(span.usergroup_id),
  channel: (span) => channelMention(span.channel_id),
  broadcast: (span) => mention(`@${span.range}`, true),
  emoji: (span) => withEmoji(`:${span.name}:`),
  date: (span) => liveDate(span.timestamp, span.format) ?? span.fallback,
};

function richSpan(span) {
  return Object.entries({ code: "code", bold: "strong", italic: "em", strike: "s", underline: "u" })
    .filter(([style]) => span.style?.[style])
    .reduce((node, [, tag]) => h(tag, {}, node), richSpans[span.type](span));
}
