// The page: where the visitor is, and what surrounds the messages.

import { drawBlocks } from "./blocks.js";
import { composer } from "./composer.js";
import { $, h, sync, toast } from "./dom.js";
import { avatar, showMessages } from "./messages.js";
import { showModal } from "./modal.js";
import { act, actAs, channel, follow, onChange, refresh, state, user } from "./store.js";

let place; // a channel's ID, "dm" or "home"
let thread; // the timestamp of the open thread's first message
const lastRead = new Map();

const channelID = () => (place === "dm" || place === "home" ? state.dm : place);
const messagesIn = (id) => state.messages[id] ?? [];

const mainComposer = composer(() => ({ channel: channelID() }));
const threadComposer = composer(() => ({ channel: channelID(), ts: thread }));

function draw() {
  if (place !== "dm" && place !== "home" && !channel(place)) {
    place = state.channels[0]?.id ?? "dm";
    thread = undefined;
  }
  drawConversation();
  drawSidebar();
  drawPersonas();
  showModal(state.modal);
}

function drawConversation() {
  const here = channel(place);
  const title = here ? `# ${here.name}` : user(state.bot).realName;
  $("title").textContent = title;
  $("topic").textContent = here?.topic ?? "";
  $("tabs").hidden = Boolean(here);
  $("tab-home").setAttribute("aria-current", place === "home");
  $("tab-messages").setAttribute("aria-current", place === "dm");
  $("home").hidden = place !== "home";
  $("messages").hidden = mainComposer.form.hidden = place === "home";
  $("thread").hidden = !thread;
  mainComposer.box.placeholder = `Message ${title.replace("# ", "#")}`;

  const { home } = state;
  sync($("home"), home ? [{ data: [home.id, home.blocks], draw: () => drawBlocks(home.blocks, { locate: () => ({ view: home.id }) }) }] : []);
  const messages = messagesIn(channelID());
  showMessages($("messages"), messages.filter((m) => !m.threadTs), openThread, messages);
  showMessages($("replies"), thread ? messages.filter((m) => m.ts === thread || m.threadTs === thread) : []);
  if (place !== "home") lastRead.set(state.me + channelID(), messages.at(-1)?.ts ?? "");
}

function drawSidebar() {
  const entry = (id, current, icon, name, target) => {
    const unread = messagesIn(id).filter((m) => m.user !== state.me && m.ts > (lastRead.get(state.me + id) ?? "")).length;
    const onclick = () => show(target ?? (unread ? "dm" : "home"));
    const draw = () => h("button", { class: unread ? "unread" : null, "aria-current": String(current), onclick },
      icon(), h("span", { class: "name" }, name), unread > 0 && h("span", { class: "count", "aria-label": `${unread} unread` }, unread));
    return { data: [id, name, current, unread], draw };
  };
  const hash = () => h("span", { class: "hash", "aria-hidden": "true" }, "#");
  const bot = user(state.bot);
  sync($("channels"), state.channels.map((c) => entry(c.id, c.id === place, hash, c.name, c.id)));
  sync($("apps"), [entry(state.dm, !channel(place), () => avatar(bot), bot.realName)]);
}

function drawPersonas() {
  sync($("persona"), state.personas.map(user).map((persona) => ({
    data: persona,
    draw: () => h("option", { value: persona.id }, [persona.realName, persona.title || persona.kind].filter(Boolean).join(" · ")),
  })));
  $("persona").value = state.me;
}

function openThread(ts) {
  thread = ts;
  draw();
  $("replies").scrollTop = $("replies").scrollHeight;
  $("replies").focus();
}

function closeThread() {
  thread = undefined;
  draw();
  $("messages").focus();
}

// show opens a place, and points out the message with the timestamp if one is given.
function show(target, ts) {
  place = target === state.dm ? "dm" : target;
  const message = messagesIn(channelID()).find((m) => m.ts === ts);
  thread = message?.threadTs;
  openDrawer(undefined);
  draw();
  if (place === "home") act("home");
  $("messages").scrollTop = $("messages").scrollHeight;
  const element = message && $(thread ? "replies" : "messages").querySelector(`[data-ts="${message.ts}"]`);
  element?.scrollIntoView({ block: "nearest" });
  element?.animate({ background: ["#fdf3cf", "#fdf3cf", "transparent"] }, 2500);
}

function followPermalink(path) {
  const [, id, seconds, micros] = /^\/archives\/(\w+)\/p(\d+)(\d{6})$/.exec(path) ?? [];
  const known = id !== undefined && Object.hasOwn(state.messages, id);
  if (known) show(id, `${seconds}.${micros}`);
  return known;
}

// On a narrow screen the sidebar and the panel are drawers, one open at a time.
function openDrawer(name) {
  document.body.dataset.drawer = name ?? "";
  for (const drawer of ["sidebar", "panel"]) $(`toggle-${drawer}`).setAttribute("aria-expanded", drawer === name);
}

async function switchPersona(id) {
  await actAs(id);
  if (place === "home") act("home");
}

async function mountPanel() {
  $("panel").hidden = $("toggle-panel").hidden = false;
  document.head.append(h("link", { rel: "stylesheet", href: "/panel/panel.css" }));
  const panel = await import("/panel/panel.js");
  const showFresh = (target, ts) => refresh().then(() => show(target, ts));
  panel.default($("panel"), { h, toast, onChange, persona: () => state.me, actAs: switchPersona, show: showFresh });
}

threadComposer.box.placeholder = "Reply…";
$("conversation").append(mainComposer.form);
$("thread").append(threadComposer.form);
$("persona").onchange = (event) => switchPersona(event.target.value);
$("tab-home").onclick = () => show("home");
$("tab-messages").onclick = () => show("dm");
$("close-thread").onclick = closeThread;
$("thread").onkeydown = (event) => {
  if (event.key === "Escape") closeThread();
};
for (const drawer of ["sidebar", "panel"]) {
  $(`toggle-${drawer}`).onclick = () => openDrawer(document.body.dataset.drawer === drawer ? undefined : drawer);
}
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (link && followPermalink(link.pathname)) event.preventDefault();
});

onChange(draw);
await refresh();
follow();
if (state?.hasPanel) await mountPanel();
if (state) followPermalink(location.pathname);
