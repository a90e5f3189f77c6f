// The frames of one episode, fetched a little ahead of the one on show.

import { notify } from "viewer/dom.js";

const FRAMES_PER_SECOND = 40; // at least, if the server can draw as many
const FRAMES_AHEAD = 48;
const FRAMES_KEPT = 400;
const TRAIL_POINTS_PER_SECOND = 30;

/** Calls `visit(shape, style)` for each of a frame's shapes, from back to front. */
export function eachShape({ runs, shapes, styles }, visit) {
  for (let run = 0; run < runs.length; run += 2) {
    for (let number = runs[run]; number <= runs[run + 1]; number++) {
      visit(shapes[number], styles[shapes[number][0]]);
    }
  }
}

export class Episode {
  frames = new Map();
  trails = []; // by step, with holes: the trail shapes of that frame. They outlive the frames.
  trailsFilledIn = 0; // how often a hole has been filled
  overlays = new Set();
  agent = 0;
  grid = 1; // an offline file holds only every so many steps
  idle = false; // it fetches nothing
  failed = false;
  #busy = false;
  #secondsPerFrame = 0;

  /** `ask(request)` speaks for this episode's pane. A person's episode grows only by their moves. */
  constructor(ask, firstChunk, byPerson = false) {
    const { place, start, champion, fromGeneration, standing, members, match, grid = 1 } = firstChunk;
    Object.assign(this, { ask, byPerson, place, start, champion, fromGeneration, standing, members, match, grid });
    this.pace = firstChunk.frames[0].pace;
    this.add(firstChunk);
  }

  add({ frames, shapes, styles, layout, steps, ended, fitness, sides }) {
    Object.assign(this, { steps, ended, sides, fitness: ended ? Number(fitness) : null });
    for (const [, , overlay] of styles) if (overlay) this.overlays.add(overlay);
    const layoutKey = JSON.stringify(layout);
    for (const frame of frames) {
      this.frames.set(frame.step, Object.assign(frame, { shapes, styles, layout, layoutKey }));
      if (this.trails[frame.step]) continue;
      if (frame.step < this.trails.length) this.trailsFilledIn++;
      const points = (this.trails[frame.step] = []);
      eachShape(frame, (shape, style) => style[0] === "trail" && points.push({ shape, style }));
      this.hasTrails ||= points.length > 0;
    }
  }

  follow(agent) {
    this.agent = agent;
    this.frames.clear();
  }

  /** The steps between frames, when the episode runs at `rate` steps a second. */
  stride(rate) {
    const affordable = Math.ceil(1.1 * rate * this.#secondsPerFrame);
    const steps = Math.max(1, Math.floor(rate / FRAMES_PER_SECOND), affordable);
    return this.grid * Math.ceil(steps / this.grid);
  }

  /** The frame of this step, or the latest of the `slack` steps before it. */
  frameAt(step, slack = 0) {
    const exact = this.#snap(step);
    const earliest = exact === this.steps ? exact : exact - slack;
    for (let earlier = exact; earlier >= earliest; earlier--) {
      if (this.frames.has(earlier)) return this.frames.get(earlier);
    }
  }

  /** Fetches this step, those to come, and the trails' past, which goes first in a pause. */
  async fetchAround(step, stride, slack, batch) {
    if (this.#busy || this.idle) return;
    const coming = this.#coming(step, stride, batch);
    let steps = this.frameAt(step, slack) ? [] : [this.#snap(step), ...coming.slice(0, slack ? 2 : 0)];
    if (!steps.length && !slack) steps = this.#trailHoles(step, batch);
    if (!steps.length && (coming.length === batch || coming.at(-1) === this.steps)) steps = coming;
    if (!steps.length) steps = this.#trailHoles(step, batch);
    if (!steps.length && (this.ended || this.byPerson)) return;

    const [began, agent, wasEnded] = [performance.now(), this.agent, this.ended];
    this.#busy = true;
    try {
      const chunk = await this.ask({ ask: "frames", steps, agent, stride });
      if (agent === this.agent) this.add(chunk);
      if (wasEnded && steps.length === batch) {
        const seconds = (performance.now() - began) / 1000 / chunk.frames.length;
        this.#secondsPerFrame += 0.15 * (seconds - this.#secondsPerFrame);
      }
      this.#forgetFarFrom(step);
    } catch (error) {
      this.fail(error);
    }
    this.#busy = false;
  }

  /** Keeps the frames that it has. A fault in an episode that has been put aside is not told. */
  fail(error) {
    if (!this.idle) notify(error.message, true);
    Object.assign(this, { idle: true, failed: true });
  }

  #snap(step) {
    return step >= this.steps ? this.steps : step - (step % this.grid);
  }

  #coming(step, stride, batch) {
    const missing = [];
    let next = step - (step % stride);
    for (let n = 0; n < FRAMES_AHEAD && next < this.steps && missing.length < batch; n++) {
      next = Math.min(next + stride, this.steps);
      if (!this.frameAt(next, stride - 1)) missing.push(next);
    }
    return missing;
  }

  #trailHoles(step, batch) {
    const holes = [];
    const spacing = this.grid * Math.ceil(this.pace / TRAIL_POINTS_PER_SECOND / this.grid);
    let known = this.hasTrails ? this.#snap(step) : 0;
    for (let earlier = known - 1; earlier > 0 && holes.length < batch; earlier--) {
      if (this.trails[earlier]) known = earlier;
      else if (known - earlier >= spacing && earlier % this.grid === 0) holes.push((known = earlier));
    }
    return holes;
  }

  #forgetFarFrom(step) {
    if (this.frames.size <= FRAMES_KEPT) return;
    const distance = (other) => (other >= step ? other - step : 8 * (step - other));
    const nearestFirst = [...this.frames.keys()].sort((a, b) => distance(a) - distance(b));
    for (const far of nearestFirst.slice(0.75 * FRAMES_KEPT)) this.frames.delete(far);
  }
}
