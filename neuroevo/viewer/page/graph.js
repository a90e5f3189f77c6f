// A network of any shape, with what each node holds and each connection carries.

import { COLORS, SMALL_FONT, clamp, figure, fitCanvas, make, words } from "viewer/dom.js";

const NAME_WIDTH = 70;
const ROW = 14; // the least that a name needs

const tint = (value) => (value < 0 ? COLORS.orange : COLORS.green);

export class Graph {
  width = 0;

  /** A connection is `[source, target, weight, delayed]`. The nodes are inputs, outputs, then the hidden. */
  constructor({ title, names, graph }) {
    Object.assign(this, graph, { names });
    this.reach = names.map(() => 1); // each node's largest size so far, which lights it fully
    this.heaviest = Math.max(1e-9, ...this.connections.map(([, , weight]) => Math.abs(weight)));
    this.canvas = make("canvas");
    this.canvas.style.height = `clamp(120px, ${ROW * names.length}px, 30vh)`;
    this.element = make("div", { className: "group graph" }, make("div", { className: "title" }, title), this.canvas);

    this.canvas.onpointermove = ({ offsetX, offsetY }) => {
      const node = (this.points ?? []).findIndex(([x, y]) => Math.hypot(x - offsetX, y - offsetY) < 6);
      this.canvas.title = node < 0 ? "" : `${names[node]}: ${figure(this.values[node])}`;
    };
    new ResizeObserver(([{ contentRect }]) => {
      [this.width, this.height] = [contentRect.width, contentRect.height];
      if (this.values) this.show(this.values);
    }).observe(this.canvas);
  }

  show(values) {
    this.values = values.map(Number);
    if (!this.width) return;
    this.reach = this.reach.map((most, node) => (Number.isFinite(this.values[node]) ? Math.max(most, Math.abs(this.values[node])) : most));
    const named = this.height / this.inputs >= ROW - 3;
    const [left, right] = [named ? NAME_WIDTH : 8, this.width - NAME_WIDTH];
    this.points = this.positions.map(([x, y]) => [left + x * (right - left), 8 + y * (this.height - 12)]);
    const pen = fitCanvas(this.canvas, this.width, this.height);
    pen.clearRect(0, 0, this.width, this.height);
    for (const connection of this.connections) this.#line(pen, ...connection);
    this.points.forEach((point, node) => this.#node(pen, node, point, named));
  }

  #share(node) {
    return clamp(Math.abs(this.values[node]) / this.reach[node] || 0, 0, 1);
  }

  /** As wide as its weight, and as bright as its source is active. */
  #line(pen, source, target, weight, delayed) {
    const [[x0, y0], [x1, y1]] = [this.points[source], this.points[target]];
    pen.globalAlpha = 0.15 + 0.75 * this.#share(source);
    pen.strokeStyle = tint(weight * (this.values[source] || 1));
    pen.lineWidth = 0.5 + (2.5 * Math.abs(weight)) / this.heaviest;
    pen.setLineDash(delayed ? [3, 2] : []);
    pen.beginPath();
    pen.moveTo(x0, y0);
    if (delayed) pen.bezierCurveTo(x0 + 28, y0 - 26, x1 - 28, y1 - 26, x1, y1);
    else pen.lineTo(x1, y1);
    pen.stroke();
  }

  #node(pen, node, [x, y], named) {
    const isInput = node < this.inputs;
    pen.beginPath();
    pen.arc(x, y, isInput ? clamp((0.45 * this.height) / this.inputs, 0.7, 5) : 5, 0, 2 * Math.PI);
    pen.setLineDash([]);
    Object.assign(pen, { globalAlpha: 1, fillStyle: COLORS.raised, strokeStyle: COLORS.quiet, lineWidth: 1 });
    pen.fill();
    if (named || !isInput) pen.stroke();
    Object.assign(pen, { globalAlpha: this.#share(node), fillStyle: tint(this.values[node]) });
    pen.fill();
    if (isInput ? !named : node >= this.inputs + this.outputs) return;
    Object.assign(pen, { globalAlpha: 1, fillStyle: COLORS.quiet, font: SMALL_FONT, textAlign: isInput ? "right" : "left" });
    pen.fillText(words(this.names[node]), x + (isInput ? -9 : 9), y + 3.5, NAME_WIDTH - 10);
  }
}
