// Every node on the page is built here, from elements and text. No string is ever parsed as HTML.

export const $ = (id) => document.getElementById(id);

// h builds an element. Attributes and children that are null, undefined or false are left out.
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (present(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter(present));
  return element;
}

const present = (value) => value !== null && value !== undefined && value !== false;

const signatures = new WeakMap();

// sync makes parent show the items, each {data, draw}. It redraws only those whose
// data changed, so that focus, selection and unfolded text survive an update.
export function sync(parent, items) {
  const unused = new Map([...parent.children].map((child) => [signatures.get(child), child]));
  const wanted = items.map(({ data, draw }) => {
    const signature = JSON.stringify(data);
    const element = unused.get(signature) ?? draw();
    unused.delete(signature);
    signatures.set(element, signature);
    return element;
  });
  const hadFocus = parent.contains(document.activeElement);
  [...parent.children].filter((child) => !wanted.includes(child)).forEach((child) => child.remove());
  wanted.forEach((element, i) => {
    if (parent.children[i] !== element) parent.insertBefore(element, parent.children[i] ?? null);
  });
  if (hadFocus && !parent.contains(document.activeElement)) parent.focus({ preventScroll: true });
}

let toastTimer;

export function toast(text) {
  const notice = $("toast");
  notice.hidePopover(); // showing it afresh lifts it above an open dialog
  notice.textContent = text.charAt(0).toUpperCase() + text.slice(1);
  notice.showPopover();
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => notice.hidePopover(), 6000);
}
