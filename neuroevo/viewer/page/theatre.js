// What is on show, and the one clock that every pane follows.

import { clamp, figure, find, notify } from "viewer/dom.js";
import { Pane } from "viewer/pane.js";
import { Person } from "viewer/person.js";

const SPEEDS = [0.125, 0.25, 0.5, 1, 2, 4, 8, 16];
const BATCH = 8; // frames in one request
const REST_SECONDS = 2; // on the last frame, before the episode starts again
const LONGEST_TICK = 0.1; // seconds; the clock does not run while the tab is hidden

export class Theatre {
  panes = [];
  place = null;
  clock = 0; // in steps
  playing = true;
  speed = 1;
  thinking = true;
  person = null;
  #rested = 0;
  #seats;
  #rolesBeforeGame;

  constructor(backend, { subjects, opening, hide = [] }) {
    Object.assign(this, { backend, subjects, episode: opening.episode, hidden: new Set(hide) });
    this.#seats = [new Pane(this, 0), new Pane(this, 1)];
    this.#seat([{ generation: opening.generation }, { subject: 1 }].slice(0, subjects.length));
    for (const pane of this.panes) pane.showPoster();
  }

  get step() {
    return Math.floor(this.clock);
  }

  get steps() {
    return Math.max(0, ...this.panes.map((pane) => pane.tape?.steps ?? 0));
  }

  /** Whether a person's game is under way. Until it ends, their moves drive the clock. */
  get inGame() {
    return this.person !== null && (this.panes[0].opening || !this.panes[0].tape.ended);
  }

  tick(seconds) {
    seconds = Math.min(seconds, LONGEST_TICK);
    const ready = this.panes.every((pane) => pane.tape && !pane.opening);
    const pace = (this.inGame && this.person.controls.pace) || (this.panes[0].tape?.pace ?? 1);
    const rate = pace * this.speed;
    // An earlier frame may stand in only while the clock moves on; between turns it stands still.
    const flowing = this.playing && !(this.inGame && this.person.controls.mode === "turns");
    const slack = (tape) => (flowing ? 2 * tape.stride(rate) - 1 : 0);
    const frames = () => this.panes.map(({ tape }) => tape?.frameAt(this.step, slack(tape)));

    if (ready && this.inGame) this.#followPerson(seconds * rate);
    else if (ready && this.playing && frames().every(Boolean)) this.#run(seconds, rate);
    frames().forEach((frame, n) => this.panes[n].draw(frame, n ? "" : this.#banner()));
    for (const { tape } of this.panes.filter((pane) => pane.tape)) {
      // In a game, a move must never wait behind a long request.
      tape.fetchAround(this.step, tape.stride(rate), slack(tape), this.inGame ? 1 : BATCH);
    }
  }

  seek(step) {
    if (this.inGame) return;
    this.clock = clamp(step, 0, this.steps);
    this.#rested = 0;
  }

  stepBy(frames) {
    const grid = Math.max(...this.panes.map((pane) => pane.tape?.grid ?? 1));
    const round = frames > 0 ? Math.floor : Math.ceil;
    this.playing = false;
    this.seek(grid * (round(this.step / grid) + frames));
  }

  togglePlaying() {
    this.playing = !this.playing;
    if (this.playing && this.step >= this.steps) this.seek(0);
  }

  changeSpeed(by) {
    this.speed = SPEEDS[clamp(SPEEDS.indexOf(this.speed) + by, 0, SPEEDS.length - 1)];
  }

  toggleOverlay(name) {
    this.hidden = new Set(this.hidden); // a new set, which the panes notice
    if (!this.hidden.delete(name)) this.hidden.add(name);
  }

  activate(pane) {
    if (pane.role.person) return;
    this.active = pane;
    for (const other of this.panes) other.element.classList.toggle("active", other === pane);
  }

  /** Changes what a pane shows, and starts the episode again. */
  recast(pane, change) {
    Object.assign(pane.role, change);
    if (this.person) this.#seatPerson(pane.role);
    else this.restart([pane]);
  }

  /** `change` may set the episode and the place. */
  relocate(change) {
    Object.assign(this, change);
    this.restart();
  }

  restart(panes = this.panes) {
    notify("");
    this.clock = this.#rested = 0;
    if (this.person) Object.assign(this, { person: new Person(this.person.controls), playing: true });
    for (const pane of panes) pane.open();
  }

  /** Beside one subject comes the next, or else its own first generation. */
  toggleComparison() {
    if (this.person) return this.toggleGame();
    const role = this.active.role;
    if (this.panes.length > 1) return this.#seat([role]);
    const subject = (role.subject + 1) % this.subjects.length;
    const young = subject === role.subject && this.active.subject.history?.generations && role.generation === null;
    const first = this.backend.live ? 1 : this.backend.generations[0];
    const fallback = this.backend.live ? null : this.backend.generations.at(-1);
    this.#seat([role, { subject, generation: young ? first : fallback }], 1);
  }

  toggleGame() {
    if (this.person) {
      this.person = null;
      return this.#seat(this.#rolesBeforeGame);
    }
    this.#rolesBeforeGame = this.panes.map((pane) => pane.role);
    this.#seatPerson(this.panes[0].role);
  }

  async reload() {
    try {
      this.subjects = await this.backend.ask({ ask: "reload" });
      this.restart();
    } catch (error) {
      notify(error.message, true);
    }
  }

  /** Brings the runs' charts up to date. */
  async followRuns() {
    const histories = await this.backend.ask({ ask: "history" });
    histories.forEach((history, n) => (this.subjects[n].history = history));
  }

  #seatPerson(rival) {
    const { controls } = this.subjects[rival.subject];
    if (!controls) {
      if (this.person) this.toggleGame();
      return notify("This world declares no controls, so only a policy can play it.");
    }
    Object.assign(this, { person: new Person(controls), speed: Math.min(this.speed, 1) });
    this.#seat([{ subject: rival.subject, person: true }, rival], 1);
  }

  #seat(roles, active = 0) {
    this.panes = this.#seats.slice(0, roles.length);
    roles.forEach((role, n) => (this.panes[n].role = { subject: 0, generation: null, off: [], person: false, ...role }));
    find("#panes").replaceChildren(...this.panes.map((pane) => pane.element));
    find("#panes").classList.toggle("pair", roles.length > 1);
    this.activate(this.panes[active]);
    this.restart();
  }

  #followPerson(steps) {
    const [{ tape }] = this.panes;
    if (this.playing && this.person.started) this.person.advance(tape, steps);
    this.clock = tape.steps;
  }

  #run(seconds, rate) {
    const unfinished = this.panes.filter(({ tape }) => !tape.ended).map(({ tape }) => tape.steps);
    this.clock = Math.min(this.clock + seconds * rate, this.steps, ...unfinished);
    if (this.clock < this.steps || unfinished.length || this.person) return;
    if ((this.#rested += seconds) < REST_SECONDS) return;
    // A run that is training may have a better champion by now.
    const outdated = ({ role, subject, saved }) => role.generation === null && subject.history?.saved !== saved;
    this.clock = this.#rested = 0;
    for (const pane of this.panes.filter(outdated)) pane.open();
  }

  #banner() {
    if (!this.person) return "";
    if (this.inGame) return !this.person.started ? "Press one of your keys to start" : this.playing ? "" : "Paused";
    const [yours, theirs] = this.panes.map((pane) => pane.tape);
    if (!theirs?.ended || this.step < yours.steps) return "";
    const verdict = yours.fitness > theirs.fitness ? "You win" : yours.fitness < theirs.fitness ? "You lose" : "A draw";
    return `${verdict}: ${figure(yours.fitness)} against ${figure(theirs.fitness)}\nEnter plays again`;
  }
}
