// A person's keys, sent to the server a step at a time. The world's own rules do the rest.

const MAX_CATCH_UP = 6; // steps in one request
const MAX_QUEUED = 3;
const GAME_KEYS = [["Enter", "play again"], ["p", "pause"], ["Escape", "leave"]];

export const gameKeys = (controls) => [...Object.entries(controls?.keys ?? {}), ...GAME_KEYS];

export class Person {
  started = false;
  #down = new Set();
  #queue = [];
  #due = 1;
  #busy = false;

  constructor(controls) {
    this.controls = controls;
  }

  uses(key) {
    return Object.hasOwn(this.controls.keys, key);
  }

  press(key, repeated) {
    this.started = true;
    this.#down.add(key);
    // A held key repeats a move only in turns, and never runs ahead of the picture.
    const counts = !repeated || (this.controls.mode === "turns" && !this.#queue.length && !this.#busy);
    if (counts && this.#queue.length < MAX_QUEUED) this.#queue.push(key);
  }

  release(key) {
    this.#down.delete(key);
  }

  releaseAll() {
    this.#down.clear();
  }

  /** Makes the moves that are due after the time of `steps` more steps has passed. */
  async advance(episode, steps) {
    const { mode } = this.controls;
    this.#due = Math.min(this.#due + steps, mode === "hold" ? MAX_CATCH_UP : 1.99);
    if (this.#busy || episode.idle || this.#due < 1 || (mode === "turns" && !this.#queue.length)) return;
    const moves = Array.from({ length: Math.floor(this.#due) }, () =>
      mode === "hold" ? [...new Set([...this.#down, ...this.#queue.splice(0)])] : this.#queue.splice(0, 1),
    );
    this.#due -= moves.length;
    this.#busy = true;
    try {
      episode.add(await episode.ask({ ask: "move", moves }));
    } catch (error) {
      episode.fail(error);
    }
    this.#busy = false;
  }
}
