// A run's fitness by generation, with a mark at each generation that is on show.

import { COLORS, SMALL_FONT, clamp, figure, find, fitCanvas } from "viewer/dom.js";

const CURVES = { mean: COLORS.blue, best: COLORS.green, validation: COLORS.yellow };
const [LEFT, RIGHT, TOP, BOTTOM] = [52, 8, 8, 16];
const OUTLIERS = 0.03; // the lowest values may fall off the chart, or a bad start would flatten it

export class Chart {
  /** `onPick(generation)` is called on a click. */
  constructor(element, onPick) {
    this.element = element;
    this.canvas = find("canvas", element);
    this.canvas.onclick = (event) => onPick(this.#generationAt(event));
    this.canvas.onpointermove = (event) => (this.canvas.title = `Watch generation ${this.#generationAt(event)}`);
    new ResizeObserver(() => this.#draw()).observe(this.canvas);
  }

  show(history, marks) {
    if (history === this.history && `${marks}` === `${this.marks}`) return;
    Object.assign(this, { history, marks });
    this.element.hidden = !history;
    if (!history) return;
    const state = history.state === "running" ? "training" : history.state;
    find("#run-state").textContent = [`${figure(this.#last())} generations`, state].filter(Boolean).join(", ");
    this.#draw();
  }

  #last() {
    return Math.max(1, this.history.generations, this.history.curves.generation.at(-1) ?? 1);
  }

  #generationAt({ offsetX }) {
    const share = clamp((offsetX - LEFT) / (this.canvas.clientWidth - LEFT - RIGHT), 0, 1);
    return 1 + Math.round(share * (this.#last() - 1));
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!this.history || !width) return;
    const { curves } = this.history;
    const values = Object.keys(CURVES).flatMap((name) => curves[name]).filter((value) => value !== null);
    values.sort((a, b) => a - b);
    const [low, high] = [values[Math.floor(OUTLIERS * values.length)] ?? 0, values.at(-1) ?? 1];
    const x = (generation) => LEFT + ((generation - 1) / (this.#last() - 1 || 1)) * (width - LEFT - RIGHT);
    const y = (value) => TOP + (high === low ? 0.5 : (high - value) / (high - low)) * (height - TOP - BOTTOM);
    const pen = fitCanvas(this.canvas, width, height);
    pen.clearRect(0, 0, width, height);

    Object.assign(pen, { font: SMALL_FONT, textAlign: "right", lineJoin: "round", lineCap: "round" });
    for (const value of [low, high]) {
      pen.fillStyle = COLORS.rule;
      pen.fillRect(LEFT, y(value) - 0.5, width - LEFT - RIGHT, 1);
      pen.fillStyle = COLORS.quiet;
      pen.fillText(figure(value), LEFT - 6, y(value) + 3);
    }

    pen.save();
    pen.beginPath();
    pen.rect(0, 0, width, height - BOTTOM + 2);
    pen.clip();
    for (const [name, strokeStyle] of Object.entries(CURVES)) {
      Object.assign(pen, { strokeStyle, lineWidth: 1.5 });
      pen.beginPath();
      curves[name].forEach((value, n) => value !== null && pen.lineTo(x(curves.generation[n]), y(value)));
      pen.stroke();
    }
    pen.restore();

    pen.fillStyle = COLORS.ink;
    for (const generation of this.marks) {
      pen.textAlign = x(generation) > width - 30 ? "right" : "center";
      pen.fillRect(x(generation) - 0.75, TOP - 4, 1.5, height - TOP - BOTTOM + 7);
      pen.fillText(figure(generation), x(generation), height - 2);
    }
  }
}
