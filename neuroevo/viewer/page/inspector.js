// The panel of live signed bars: what a subject sees, works out and decides.

import { COLORS, SMALL_FONT, clamp, figure, fitCanvas, keyRows, make, update, words } from "viewer/dom.js";
import { Graph } from "viewer/graph.js";

const MAX_ROWS = 12; // a larger group is drawn as a strip of upright bars
const ROW = 14; // as in style.css
const CROWDED = 30; // rows of inputs, headings included, from which the panel widens
const MANY_FIGURES = 12; // more are set small, and scroll
const NUMBER_WIDTH = 36;
const HEADINGS = { inputs: "Inputs", hidden: "Hidden units", outputs: "Next outputs" };

const tint = (value) => (value < 0 ? COLORS.orange : COLORS.green);
const brief = (value) => (Math.abs(value) < 100 ? value.toFixed(Math.abs(value) < 10 ? 2 : 1) : figure(value));

class Bars {
  reach = 1; // the largest size so far, which fills a bar
  width = 0;

  constructor({ section, title, names, size }, toggle) {
    this.dense = size > MAX_ROWS || section === "hidden";
    this.canvas = make("canvas");
    this.canvas.style.setProperty("--rows", size);
    this.range = make("span", { className: "range" });
    const labels = names.map((name) => make("div", { title: name }, words(name)));
    const bars = make("div", { className: "bars" }, this.canvas);
    if (!this.dense) bars.prepend(make("div", { className: "names" }, ...labels));
    const heading = make("label", { className: "title" }, ...(toggle ? [toggle] : []), words(title), this.range);
    this.element = make("div", { className: this.dense ? "group dense" : "group" }, heading, bars);
    this.element.classList.toggle("off", toggle?.checked === false);

    this.canvas.onpointermove = ({ offsetX }) => {
      const unit = Math.floor(offsetX / this.#pitch());
      const known = this.dense && this.values && unit < size;
      this.canvas.title = known ? `${names[unit] ?? `unit ${unit + 1}`}: ${figure(this.values[unit])}` : "";
    };
    new ResizeObserver(([{ contentRect }]) => {
      [this.width, this.height] = [contentRect.width, contentRect.height];
      if (this.values) this.show(this.values);
    }).observe(this.canvas);
  }

  show(values) {
    this.values = values.map(Number);
    if (!this.width) return;
    this.reach = this.values.filter(Number.isFinite).reduce((most, value) => Math.max(most, Math.abs(value)), this.reach);
    update(this.range, { textContent: this.dense ? `±${figure(+this.reach.toPrecision(2))}` : "" });
    const pen = fitCanvas(this.canvas, this.width, this.height);
    pen.clearRect(0, 0, this.width, this.height);
    if (this.dense) this.#strip(pen);
    else this.#rows(pen);
  }

  #share(value) {
    return clamp(value / this.reach, -1, 1);
  }

  #pitch() {
    return Math.min(this.width / this.values.length, 56);
  }

  #strip(pen) {
    const [pitch, middle] = [this.#pitch(), this.height / 2];
    const gap = pitch > 3 ? Math.min(3, pitch / 4) : 0;
    this.values.forEach((value, unit) => {
      pen.fillStyle = COLORS.raised;
      pen.fillRect(unit * pitch, 0, pitch - gap, this.height);
      pen.fillStyle = tint(value);
      pen.fillRect(unit * pitch, middle, pitch - gap, -middle * this.#share(value));
    });
    pen.fillStyle = `${COLORS.quiet}66`;
    pen.fillRect(0, middle - 0.5, pitch * this.values.length - gap, 1);
  }

  #rows(pen) {
    const half = Math.floor((this.width - NUMBER_WIDTH) / 2);
    Object.assign(pen, { font: SMALL_FONT, textAlign: "right" });
    this.values.forEach((value, row) => {
      pen.fillStyle = COLORS.raised;
      pen.fillRect(0, row * ROW + 2, 2 * half, ROW - 4);
      pen.fillStyle = tint(value);
      pen.fillRect(half, row * ROW + 2, half * this.#share(value), ROW - 4);
      pen.fillStyle = value ? COLORS.ink : COLORS.quiet;
      pen.fillText(brief(value), this.width, row * ROW + 10.5);
    });
    pen.fillStyle = `${COLORS.quiet}66`;
    pen.fillRect(half - 0.5, 1, 1, this.height - 2);
  }
}

class Figures {
  constructor({ names }) {
    this.cells = names.map(() => make("dd", {}, figure(NaN)));
    const tiles = names.map((name, n) => make("div", {}, make("dt", { title: name }, words(name)), this.cells[n]));
    this.element = make("dl", { className: names.length > MANY_FIGURES ? "figures many" : "figures" }, ...tiles);
  }

  show(values) {
    this.cells.forEach((cell, n) => update(cell, { textContent: figure(Number(values[n])) }));
  }
}

export class Inspector {
  #parts = [];

  /** `onSwitch(group)` is called when an input group is switched on or off. */
  constructor(element, onSwitch) {
    Object.assign(this, { element, onSwitch });
  }

  /** `switches` and `off` list input groups. `keys` is set for a person, `agent` in a team. */
  configure(settings) {
    this.settings = settings;
    this.layoutKey = null;
  }

  show({ layout, layoutKey, values }) {
    if (layoutKey !== this.layoutKey) this.#build(layout);
    this.layoutKey = layoutKey;
    this.#parts.forEach((part, n) => part.show(values[n]));
  }

  /** Shows no numbers. With a layout it keeps the switches, so that a bad choice can be undone. */
  clear(layout = []) {
    this.#build(layout);
    this.layoutKey = null;
  }

  #build(layout) {
    const { keys, agent } = this.settings;
    const focused = this.element.contains(document.activeElement) && document.activeElement.name;
    this.#parts = layout.map((group) =>
      group.section === "figures" ? new Figures(group) : group.graph ? new Graph(group) : new Bars(group, this.#switchFor(group)),
    );
    const members = (section) => this.#parts.filter((_, n) => layout[n].section === section).map((p) => p.element);
    const block = (className, heading, content) => make("section", { className }, make("h3", {}, heading), content);
    const blocks = members("figures");
    for (const [section, heading] of Object.entries(HEADINGS)) {
      const whose = section === "inputs" && agent !== null ? ` of agent ${agent + 1}` : "";
      const groups = make("div", { className: "groups" }, ...members(section));
      const title = section === "hidden" && layout.some(({ graph }) => graph) ? "Network" : heading + whose;
      if (groups.children.length) blocks.push(block(section, title, groups));
    }
    if (keys) blocks.push(block("keys", "Your keys", make("dl", {}, ...keyRows(keys))));
    this.element.replaceChildren(...blocks);
    [...this.element.querySelectorAll("input")].find(({ name }) => name === focused)?.focus();
    const inputs = layout.filter(({ section, size }) => section === "inputs" && size <= MAX_ROWS);
    this.element.classList.toggle("crowded", inputs.reduce((rows, { size }) => rows + size + 1.5, 0) > CROWDED);
    this.element.style.setProperty("--strips", Math.max(1, this.#parts.filter((part) => part.dense).length));
  }

  #switchFor({ section, title }) {
    const { switches, off } = this.settings;
    if (section !== "inputs" || !switches.includes(title)) return null;
    return make("input", {
      type: "checkbox",
      role: "switch",
      name: title,
      title: "Play this episode with or without these inputs",
      checked: !off.includes(title),
      onchange: () => this.onSwitch(title),
    });
  }
}
