// Small helpers. Every name reaches the page as a text node, never as markup.

export const find = (selector, root = document) => root.querySelector(selector);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Skips what has not changed, since each change costs a layout. */
export function update(element, properties) {
  for (const [name, value] of Object.entries(properties)) {
    if (element[name] !== value) element[name] = value;
  }
}

/** Sizes a canvas for the screen's density. Gives its context, in CSS pixels. */
export function fitCanvas(canvas, width, height) {
  const [across, down] = [width, height].map((side) => Math.max(1, Math.round(side * devicePixelRatio)));
  update(canvas, { width: across, height: down });
  const context = canvas.getContext("2d");
  context.setTransform(across / width, 0, 0, down / height, 0, 0);
  return context;
}

const theme = getComputedStyle(document.documentElement);
export const COLORS = Object.fromEntries(
  ["raised", "rule", "ink", "quiet", "green", "orange", "blue", "yellow"].map((name) => [
    name,
    theme.getPropertyValue(`--${name}`),
  ]),
);
export const SMALL_FONT = "10px Inter, system-ui, sans-serif";

export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

export const words = (name) => name.replaceAll("_", " ");

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const precise = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

export function figure(value) {
  if (Number.isNaN(value)) return "–";
  return (Math.abs(value) >= 1000 ? whole : precise).format(value + 0);
}

export const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;

const KEY_CAPS = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc" };

export const keyCap = (key) => KEY_CAPS[key] ?? (key.length === 1 ? key.toUpperCase() : key);

/** The rows of a description list, from `[key, meaning]` pairs. Keys of one meaning share a row. */
export function keyRows(pairs) {
  const rows = new Map();
  for (const [key, meaning] of pairs) {
    if (!rows.has(meaning)) rows.set(meaning, make("dt"));
    rows.get(meaning).append(make("kbd", {}, keyCap(key)));
  }
  return [...rows].flatMap(([meaning, keys]) => [keys, make("dd", {}, words(meaning))]);
}

let noticeTimer;

/** Shows a message for long enough to read it, or for good. */
export function notify(message, lasting = false) {
  const notice = find("#notice");
  clearTimeout(noticeTimer);
  update(notice, { textContent: message, hidden: !message });
  if (!lasting) noticeTimer = setTimeout(() => (notice.hidden = true), 2500 + 60 * message.length);
}
