// Trails grow on canvases of their own, so that a frame costs only their newest stretch.

const REDRAW_MS = 400; // while holes in the past are being filled

/** Trails of one overlay and one opacity, drawn solid so that they never darken themselves. */
class Layer {
  canvas = document.createElement("canvas");
  ends = new Map();
  step = -1;

  clear({ width, height }, episode) {
    Object.assign(this.canvas, { width, height });
    Object.assign(this, { episode, step: -1, filledIn: episode.trailsFilledIn, cleared: performance.now() });
    this.ends.clear();
  }

  isStale(target, episode, step) {
    const resized = target.width !== this.canvas.width || target.height !== this.canvas.height;
    const filledIn = episode.trailsFilledIn !== this.filledIn && performance.now() > this.cleared + REDRAW_MS;
    return resized || filledIn || episode !== this.episode || step < this.step;
  }

  extend(name, step, scale) {
    const paths = new Map();
    for (let next = this.step + 1; next <= step; next++) {
      for (const { shape, style } of this.episode.trails[next] ?? []) {
        const [, trail, x, y, width] = shape;
        if (layerName(style) !== name || x === null || y === null) continue;
        const end = this.ends.get(trail);
        if (!paths.has(trail)) paths.set(trail, { path: new Path2D(), color: style[1], width });
        // A stretch across frames that have yet to arrive would be a lie.
        if (end && next - end.step <= this.episode.pace + this.episode.grid) {
          const { path, last } = paths.get(trail);
          if (last !== end) path.moveTo(end.x, end.y);
          path.lineTo(x, y);
          this.ends.set(trail, (paths.get(trail).last = { x, y, step: next }));
        } else this.ends.set(trail, { x, y, step: next });
      }
    }
    const pen = this.canvas.getContext("2d");
    pen.setTransform(scale, 0, 0, scale, 0, 0);
    pen.lineCap = pen.lineJoin = "round";
    for (const { path, color, width } of paths.values()) {
      Object.assign(pen, { strokeStyle: color.slice(0, 7), lineWidth: width });
      pen.stroke(path);
    }
    this.step = step;
  }
}

const layerName = ([, color, overlay]) => `${color.slice(7)} ${overlay}`;

export class Trails {
  #layers = new Map();
  #drawn = new Set();

  beginFrame() {
    this.#drawn.clear();
  }

  /** Whether what was last drawn lacks stretches that have arrived since. */
  areBehind(episode) {
    return [...this.#drawn].some((name) => this.#layers.get(name).filledIn !== episode.trailsFilledIn);
  }

  /** Draws the layer that a trail of this style is on, once in a frame. */
  draw(pen, style, episode, step, scale) {
    const name = layerName(style);
    if (this.#drawn.has(name)) return;
    this.#drawn.add(name);
    if (!this.#layers.has(name)) this.#layers.set(name, new Layer());
    const layer = this.#layers.get(name);
    if (layer.isStale(pen.canvas, episode, step)) layer.clear(pen.canvas, episode);
    layer.extend(name, step, scale);
    pen.save();
    pen.resetTransform();
    pen.globalAlpha = parseInt(style[1].slice(7) || "ff", 16) / 255;
    pen.drawImage(layer.canvas, 0, 0);
    pen.restore();
  }
}
