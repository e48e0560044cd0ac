// Slack's date tokens, in the reader's language and time zone.

import { h } from "./dom.js";

const day = (date, options) => date.toLocaleDateString(undefined, options);
const numeric = (date) => date.toLocaleDateString("sv"); // Swedish writes ISO dates
const relative = new Intl.RelativeTimeFormat(undefined, { numeric: "auto" });

export const clock = (date) => date.toLocaleTimeString(undefined, { hour: "numeric", minute: "2-digit" });

const tokens = new Map(Object.entries({
  date_num: numeric,
  date_slash: (date) => day(date),
  date: (date) => day(date, { dateStyle: "long" }),
  date_short: (date) => day(date, { dateStyle: "medium" }),
  date_long: (date) => day(date, { dateStyle: "full" }),
  time: clock,
  time_secs: (date) => date.toLocaleTimeString(),
  ago,
}));

function ago(date) {
  const seconds = (date - Date.now()) / 1000;
  const [unit, size] = [["day", 86400], ["hour", 3600], ["minute", 60]].find(([, size]) => Math.abs(seconds) >= size) ?? ["second", 1];
  return relative.format(Math.round(seconds / size), unit);
}

function nearbyDay(date) {
  const days = (new Date(numeric(date)) - new Date(numeric(new Date()))) / 86400_000;
  return Math.abs(days) <= 1 && relative.format(days, "day");
}

// formatDate returns undefined if the format has a token that Slack lacks.
function formatDate(seconds, format) {
  const date = new Date(seconds * 1000);
  let valid = !Number.isNaN(date.getTime());
  const text = format.replace(/\{(\w+?)(_pretty)?\}/g, (_, name, pretty) => {
    valid &&= tokens.has(name);
    return valid && ((pretty && nearbyDay(date)) || tokens.get(name)(date));
  });
  return valid ? text : undefined;
}

// liveDate is formatDate as an element, which follows the clock.
export function liveDate(seconds, format) {
  const text = formatDate(seconds, format);
  return text && h("span", { "data-seconds": seconds, "data-format": format }, text);
}

setInterval(() => {
  for (const element of document.querySelectorAll("[data-seconds]")) {
    const text = formatDate(element.dataset.seconds, element.dataset.format);
    if (element.textContent !== text) element.textContent = text;
  }
}, 1000);
