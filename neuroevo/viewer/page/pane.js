// One player on show: its heading, its scene and its thoughts.

import { figure, find, make, notify, update, words } from "viewer/dom.js";
import { Mind } from "viewer/mind.js";
import { Painter } from "viewer/painter.js";
import { Tape } from "viewer/tape.js";

const PATIENCE_MS = 400; // before it says that it is busy
const GAME_KEYS = [["Enter", "play again"], ["p", "pause"], ["Escape", "leave"]];

export class Pane {
  /** What it shows. The episode and the place are the theatre's, and the same in every pane. */
  role = { subject: 0, generation: null, off: [], person: false };
  agent = 0;
  tape = null;
  opening = false;
  #shown = {};
  #request = null;
  #labelledEnd;

  constructor(theatre, number) {
    Object.assign(this, { theatre, number });
    this.element = find("#pane").content.firstElementChild.cloneNode(true);
    const parts = ["subject", "generations", "generation", "caption", "result", "stage", "banner"];
    this.parts = Object.fromEntries(parts.map((name) => [name, find(`.${name}`, this.element)]));
    this.painter = new Painter(find("canvas", this.element));
    this.mind = new Mind(find(".mind", this.element), (group) => this.#switch(group));
    new ResizeObserver(([entry]) => (this.room = entry.contentRect)).observe(this.parts.stage);
    this.#listen();
  }

  get subject() {
    return this.theatre.subjects[this.role.subject];
  }

  /** Shows a frame that came with the page, until the episode is ready. */
  showPoster() {
    this.#insert(Object.assign(new Tape(null, structuredClone(this.subject.poster)), { idle: true }));
  }

  /** Opens the theatre's episode. Of calls that come while one is under way, the last counts. */
  async open() {
    const { subject, generation, off, person } = this.role;
    const place = this.subject.places.includes(this.theatre.place) ? this.theatre.place : null;
    const choice = { subject, generation, off, place, episode: this.theatre.episode };
    this.#request = { ask: person ? "join" : "open", choice, steps: [0], agent: this.agent };
    this.saved = this.subject.history?.saved;
    this.#label();
    if (this.opening) return;

    const ask = (request) => this.theatre.backend.ask({ ...request, pane: this.number });
    Object.assign(this, { opening: true, since: performance.now() });
    for (let request; request !== this.#request; ) {
      request = this.#request;
      if (this.tape) this.tape.idle = true;
      try {
        const tape = new Tape(ask, await ask(request), request.ask === "join");
        this.#insert(Object.assign(tape, { agent: request.agent }));
      } catch (error) {
        notify(error.message, true);
      }
    }
    this.opening = false;
  }

  /** Moves through a run's generations. Its champion comes after the last, and then the first. */
  moveGeneration(by) {
    const { backend } = this.theatre;
    const [{ generation }, last] = [this.role, this.subject.history?.generations];
    if (!last) return notify("Only a run folder has generations.");
    const count = backend.live ? last + 1 : backend.generations.length;
    const now = backend.live ? (generation ?? count) - 1 : backend.generations.indexOf(generation);
    const next = (((now + by) % count) + count) % count;
    this.pickGeneration(backend.live ? (next < last ? next + 1 : null) : backend.generations[next]);
  }

  /** Takes the nearest generation that there is. */
  pickGeneration(wanted) {
    const { backend } = this.theatre;
    const held = backend.live ? null : backend.generations;
    let generation = wanted && Math.min(Math.max(1, Math.round(wanted)), this.subject.history.generations);
    if (held && !held.includes(generation)) {
      const gap = (other) => Math.abs((other ?? Infinity) - (generation ?? Infinity));
      generation = held.reduce((best, other) => (gap(other) <= gap(best) ? other : best));
    }
    this.theatre.recast(this, { generation: generation || null });
  }

  followAgent(agent) {
    if (!this.subject.agents || !this.theatre.backend.live || this.role.person || this.opening) return;
    this.agent = (agent + this.subject.agents) % this.subject.agents;
    this.tape.follow(this.agent);
    this.#configureMind();
  }

  /** Draws the frame, if there is one and anything has changed. */
  draw(frame, banner) {
    const waiting = this.opening && performance.now() > this.since + PATIENCE_MS;
    const message = waiting ? "Preparing the episode…" : banner;
    update(this.parts.banner, { hidden: !message, textContent: message });
    if (this.tape?.ended !== this.#labelledEnd) this.#label();

    const { hidden, thinking } = this.theatre;
    frame ??= this.#shown.frame;
    if (!frame || !this.room?.height) return;
    const now = { frame, room: this.room, hidden, thinking };
    const changed = Object.keys(now).some((key) => now[key] !== this.#shown[key]);
    if (!changed && !this.painter.trails.areBehind(this.tape)) return;
    this.#shown = now;
    this.painter.paint(frame, this.tape, this.room, hidden, thinking ? this.agent : null);
    if (thinking) this.mind.show(frame);
    this.element.dataset.step = frame.step;
  }

  #insert(tape) {
    this.tape = tape;
    this.#shown = { frame: tape.frames.get(0) };
    this.#configureMind();
    this.#label();
  }

  #configureMind() {
    const { switches, agents, controls } = this.subject;
    const keys = this.role.person && [...Object.entries(controls.keys), ...GAME_KEYS];
    this.mind.configure({ switches, off: this.role.off, keys, agent: agents ? this.agent : null });
  }

  #label() {
    const { parts, role, subject, tape } = this;
    this.#labelledEnd = tape?.ended;
    const choosable = this.theatre.subjects.length > 1 && !role.person;
    update(find("h2", this.element), { textContent: role.person ? "You" : subject.label, hidden: choosable });
    parts.subject.replaceChildren(...this.theatre.subjects.map(({ label }, n) => new Option(label, n)));
    update(parts.subject, { value: role.subject, hidden: !choosable });
    parts.generations.hidden = !subject.history || role.person;
    parts.generation.value = role.generation ?? "";
    const born = !role.person && subject.history && role.generation === null && tape?.born;
    const without = !role.person && role.off.length && `without ${role.off.map(words).join(", ")}`;
    const caption = [born && `from generation ${figure(born)}`, tape?.place && words(tape.place), without];
    parts.caption.textContent = caption.filter(Boolean).join(" · ");
    const result = tape?.ended ? ["final fitness ", make("b", {}, figure(tape.fitness))] : [];
    parts.result.replaceChildren(...result);
  }

  #switch(group) {
    const { off } = this.role;
    this.theatre.recast(this, { off: off.includes(group) ? off.filter((name) => name !== group) : [...off, group] });
  }

  #listen() {
    const { element, parts, theatre } = this;
    element.onpointerdown = () => theatre.activate(this);
    parts.subject.onchange = () => theatre.recast(this, { subject: +parts.subject.value, generation: null, off: [] });
    parts.generation.onchange = () => this.pickGeneration(parts.generation.valueAsNumber || null);
    find(".earlier", element).onclick = () => this.moveGeneration(-1);
    find(".later", element).onclick = () => this.moveGeneration(1);
    this.painter.canvas.onclick = (event) => {
      const agent = this.#shown.frame ? this.painter.agentAt(this.#shown.frame, event) : -1;
      if (agent >= 0) this.followAgent(agent);
    };
  }
}
