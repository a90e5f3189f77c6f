// A run's fitness by generation, with a mark at each generation that is on show.

import { COLORS, SMALL_FONT, clamp, figure, find, fitCanvas } from "viewer/dom.js";

const CURVES = { mean: COLORS.blue, best: COLORS.green, validation: COLORS.yellow };
const [SIDE, TOP, BOTTOM] = [56, 8, 16];
const OUTLIERS = 0.03; // the lowest values may fall off the chart, or a bad start would flatten it

function span(...curves) {
  const values = curves.flat().filter((value) => value !== null).sort((a, b) => a - b);
  return [values[Math.floor(OUTLIERS * values.length)] ?? 0, values.at(-1) ?? 1];
}

export const lastGeneration = ({ generations, curves }) => Math.max(1, generations, curves.generation.at(-1) ?? 1);

export class Chart {
  /** A click calls `onPick` with the generation that `nearest` gives for its place. */
  constructor(element, nearest, onPick) {
    this.element = element;
    this.canvas = find("canvas", element);
    this.canvas.onclick = (event) => onPick(nearest(this.#generationAt(event)));
    this.canvas.onpointermove = (event) => {
      const generation = nearest(this.#generationAt(event));
      this.canvas.title = generation ? `Watch generation ${generation}` : "Watch the champion";
    };
    new ResizeObserver(() => this.#draw()).observe(this.canvas);
  }

  /** `judgedApart` says that the world trains on another score than it is judged by. */
  show(history, marks, judgedApart) {
    if (history === this.history && `${marks}` === `${this.marks}`) return;
    Object.assign(this, { history, marks, judgedApart });
    this.element.hidden = !history;
    find(".legend .validation", this.element).textContent = history?.curves.rating ? "rating" : "validation";
    this.#draw();
  }

  #generationAt({ offsetX }) {
    const share = clamp((offsetX - SIDE) / (this.canvas.clientWidth - 2 * SIDE), 0, 1);
    return 1 + Math.round(share * (lastGeneration(this.history) - 1));
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!this.history || !width) return;
    // Where genomes play each other, a rating shows progress that their scores against each other hide.
    const { rating } = this.history.curves;
    const curves = { ...this.history.curves, ...(rating && { validation: rating }) };
    const x = (generation) => SIDE + ((generation - 1) / (lastGeneration(this.history) - 1 || 1)) * (width - 2 * SIDE);
    const y = (value, [low, high]) => TOP + (high === low ? 0.5 : (high - value) / (high - low)) * (height - TOP - BOTTOM);
    const pen = fitCanvas(this.canvas, width, height);
    pen.clearRect(0, 0, width, height);
    Object.assign(pen, { font: SMALL_FONT, lineJoin: "round", lineCap: "round", fillStyle: COLORS.rule });
    for (const level of [TOP, height - BOTTOM]) pen.fillRect(SIDE, level - 0.5, width - 2 * SIDE, 1);

    // A world may train on another score than it is judged by, which then gets an axis of its own.
    const [training, judged] = [span(curves.mean, curves.best), span(curves.validation)];
    const apart = this.judgedApart || Boolean(rating) || (judged[1] < training[0] / 2 && judged[0] >= 0);
    const axis = apart ? training : span(curves.mean, curves.best, curves.validation);
    const axes = { mean: axis, best: axis, validation: apart ? judged : axis };
    Object.assign(pen, { fillStyle: COLORS.quiet, textAlign: "right" });
    for (const value of axis) pen.fillText(figure(value), SIDE - 6, y(value, axis) + 3);
    Object.assign(pen, { fillStyle: COLORS.yellow, textAlign: "left" });
    for (const value of apart ? judged : []) pen.fillText(figure(value), width - SIDE + 6, y(value, judged) + 3);

    pen.save();
    pen.beginPath();
    pen.rect(0, 0, width, height - BOTTOM + 2);
    pen.clip();
    for (const [name, strokeStyle] of Object.entries(CURVES)) {
      Object.assign(pen, { strokeStyle, lineWidth: 1.5 });
      pen.beginPath();
      curves[name].forEach((value, n) => value !== null && pen.lineTo(x(curves.generation[n]), y(value, axes[name])));
      pen.stroke();
    }
    pen.restore();

    pen.fillStyle = COLORS.orange;
    for (const generation of this.history.rescored) {
      const at = x(Math.min(generation + 0.5, lastGeneration(this.history)));
      pen.fillRect(at - 0.5, TOP, 1, height - TOP - BOTTOM);
    }

    Object.assign(pen, { fillStyle: COLORS.ink, textAlign: "center" });
    for (const generation of this.marks) {
      pen.fillRect(x(generation) - 0.75, TOP - 4, 1.5, height - TOP - BOTTOM + 7);
      pen.fillText(figure(generation), x(generation), height - 2);
    }
  }
}
