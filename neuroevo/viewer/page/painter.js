// Draws a frame's scene on a canvas. chunks.py describes the shapes.

import { fitCanvas, update } from "viewer/dom.js";
import { eachShape } from "viewer/episode.js";
import { images } from "viewer/images.js";
import { Trails } from "viewer/trails.js";

// These match the font of the GIFs, so that a scene's text lands in the same place.
const FONT = "Helvetica, Arial, sans-serif";
const ASCENT = 0.97;
const RING = 280; // the radius of the mark on the chosen agent

function dot(pen, x, y, radius) {
  if (x === null || y === null || !(radius > 0)) return;
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
}

/** Traces the finite points from `first` on, and gives how many there are. */
function trace(pen, shape, first) {
  let count = 0;
  pen.beginPath();
  for (let n = first; n < shape.length; n += 2) {
    if (shape[n] === null || shape[n + 1] === null) continue;
    pen.lineTo(shape[n], shape[n + 1]);
    count++;
  }
  return count;
}

function tile(pen, [, runs, x, y, width, height], drawRuns) {
  pen.save();
  pen.translate(x, y);
  pen.beginPath();
  pen.rect(0, 0, width, height);
  pen.clip();
  pen.fill();
  drawRuns(runs);
  pen.restore();
}

const DRAW = {
  disc: (pen, shape) => dot(pen, shape[2], shape[3], shape[4]),
  box(pen, shape) {
    const [, , x, y, width, height, rounding] = shape;
    if (shape.includes(null)) return;
    if (rounding <= 0) return pen.fillRect(x, y, width, height);
    pen.beginPath();
    pen.roundRect(x, y, width, height, rounding);
    pen.fill();
  },
  polygon: (pen, shape) => trace(pen, shape, 2) > 2 && pen.fill(),
  line(pen, shape, color) {
    if (!(shape[2] > 0)) return;
    if (trace(pen, shape, 3) < 2) return dot(pen, shape[3] ?? null, shape[4], shape[2] / 2);
    pen.strokeStyle = color;
    pen.lineWidth = shape[2];
    pen.stroke();
  },
  image(pen, shape) {
    const [, name, x, y, width, height] = shape;
    if (shape.includes(null) || !images.get(name)) return;
    pen.save();
    pen.transform(width, 0, 0, height, x, y);
    pen.drawImage(images.get(name), 0, 0, 1, 1);
    pen.restore();
  },
  text(pen, shape) {
    const [, text, x, y, height] = shape;
    if (shape.includes(null)) return;
    pen.font = `${height}px ${FONT}`;
    pen.fillText(text, x, y + ASCENT * height);
  },
};

export class Painter {
  trails = new Trails();

  constructor(canvas) {
    this.canvas = canvas;
  }

  /** Fits the scene into `room`. `hidden` is a set of overlays; `agent` gets a ring, if given. */
  paint(frame, episode, room, hidden, agent) {
    const [width, height] = frame.size;
    this.zoom = Math.min(room.width / width, room.height / height);
    const [across, down] = frame.size.map((side) => Math.max(1, Math.floor(side * this.zoom)));
    update(this.canvas.style, { width: `${across}px`, height: `${down}px` });
    const pen = fitCanvas(this.canvas, across, down);
    pen.fillStyle = frame.background;
    pen.fillRect(0, 0, across, down);

    const scale = this.zoom * devicePixelRatio;
    pen.setTransform(scale, 0, 0, scale, 0, 0);
    pen.lineCap = pen.lineJoin = "round";
    let fill;
    const draw = (shape, style) => {
      const [kind, color, overlay] = style;
      if (hidden.has(overlay)) return;
      if (kind === "trail") return this.trails.draw(pen, style, episode, frame.step, scale);
      if (color !== fill) pen.fillStyle = fill = color;
      if (kind !== "tile") return DRAW[kind](pen, shape, color);
      tile(pen, shape, (runs) => eachShape({ ...frame, runs }, draw));
      fill = color;
    };
    this.trails.beginFrame();
    eachShape(frame, draw);
    if (frame.agents[agent]) this.#ring(pen, ...frame.agents[agent]);
  }

  clear() {
    this.canvas.width = 0;
  }

  /** The agent nearest to the pointer, or -1. Unless any will do, it must be close. */
  agentAt(frame, { offsetX, offsetY }, any) {
    const gap = ([x, y]) => (x === null ? NaN : Math.hypot(x - offsetX / this.zoom, y - offsetY / this.zoom));
    const gaps = frame.agents.map(gap);
    return gaps.indexOf(Math.min(any ? Infinity : 2 * RING, ...gaps.filter(Number.isFinite)));
  }

  #ring(pen, x, y) {
    pen.beginPath();
    pen.arc(x, y, RING, 0, 2 * Math.PI);
    for (const [strokeStyle, pixels] of [["#00000070", 4], ["#ffffff", 2]]) {
      Object.assign(pen, { strokeStyle, lineWidth: pixels / this.zoom });
      pen.stroke();
    }
  }
}
