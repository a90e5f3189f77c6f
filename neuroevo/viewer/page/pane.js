// One player on show: its heading, its picture and its inspector.

import { figure, find, notify, update, words } from "viewer/dom.js";
import { images } from "viewer/images.js";
import { Inspector } from "viewer/inspector.js";
import { Painter } from "viewer/painter.js";
import { Episode } from "viewer/episode.js";

const PATIENCE_MS = 400; // before it says that it is busy
const GAME_KEYS = [["Enter", "play again"], ["p", "pause"], ["Escape", "leave"]];

export class Pane {
  /** What it shows. The episode and the place are the playback's, and the same in every pane. */
  selection = { subject: 0, generation: null, off: [], person: false };
  agent = 0;
  episode = null;
  opening = false;
  #failure = ""; // why the episode did not open
  #shown = {};
  #layout = {}; // of the last frame on show, with whose it was
  #request = null;
  #missingSince = null;

  constructor(playback, number) {
    Object.assign(this, { playback, number });
    this.element = find("#pane").content.firstElementChild.cloneNode(true);
    const parts = ["subject", "generations", "generation", "caption", "result", "picture", "banner"];
    this.parts = Object.fromEntries(parts.map((name) => [name, find(`.${name}`, this.element)]));
    this.painter = new Painter(find("canvas", this.element));
    this.inspector = new Inspector(find(".inspector", this.element), (group) => this.#switch(group));
    new ResizeObserver(([entry]) => (this.room = entry.contentRect)).observe(this.parts.picture);
    this.#listen();
  }

  get subject() {
    return this.playback.subjects[this.selection.subject];
  }

  /** Whether its run has saved another champion since the episode opened. */
  get outdated() {
    const { episode, selection, subject } = this;
    return Boolean(episode && subject.history && !selection.person) && episode.champion !== subject.history.champion;
  }

  /** Shows a frame that came with the page, until the episode is ready. */
  showPoster() {
    images.add(this.subject.poster.images);
    this.episode = Object.assign(new Episode(null, structuredClone(this.subject.poster)), { idle: true });
  }

  /** Opens the chosen episode. Of calls that come while one is under way, the last counts. */
  async open() {
    const { agents, places, switches } = this.subject;
    this.selection.off = this.selection.off.filter((group) => switches.includes(group));
    if (this.agent >= agents) this.agent = 0;
    const { subject, generation, off, person } = this.selection;
    const place = places.includes(this.playback.place) ? this.playback.place : null;
    const choice = { subject, generation, off, place, episode: this.playback.episodeNumber };
    this.#request = { ask: person ? "join" : "open", choice, steps: [0], agent: this.agent };
    this.#close();
    this.#name();
    if (this.opening) return;

    const ask = (request) => this.playback.backend.ask({ ...request, pane: this.number });
    Object.assign(this, { opening: true, since: performance.now() });
    for (let request; request !== this.#request; ) {
      request = this.#request;
      try {
        const reply = await ask(request);
        if (request !== this.#request) continue;
        this.episode = Object.assign(new Episode(ask, reply, request.ask === "join"), { agent: request.agent });
        // A run may hold only some generations, and then an earlier one plays.
        if (reply.generation !== this.selection.generation) {
          this.selection.generation = reply.generation;
          this.#name();
        }
      } catch (error) {
        if (request !== this.#request) continue;
        this.episode = null;
        this.#failure = `This episode did not open.\n${error.message}`;
        this.#clear();
      }
    }
    this.opening = false;
  }

  /** Leaves nothing of the episode on show. */
  #close() {
    if (this.episode) this.episode.idle = true;
    this.episode = null;
    this.#failure = "";
    this.#clear();
    this.#label();
  }

  /** Moves through a run's generations. Its champion comes after the last, and then the first. */
  moveGeneration(by) {
    const { backend } = this.playback;
    const [{ generation }, last] = [this.selection, this.subject.history?.generations];
    if (!last) return notify("Only a run folder has generations.");
    const { stride } = this.subject.history;
    const kept = Math.ceil(last / stride);
    const count = backend.live ? kept + 1 : backend.generations.length;
    const place = generation === null ? kept : Math.floor((generation - 1) / stride);
    const now = backend.live ? place : backend.generations.indexOf(generation);
    const next = (((now + by) % count) + count) % count;
    this.pickGeneration(backend.live ? (next < kept ? 1 + next * stride : null) : backend.generations[next]);
  }

  /** Takes the nearest generation that there is. */
  pickGeneration(wanted) {
    const { backend } = this.playback;
    const held = backend.live ? null : backend.generations;
    let generation = wanted && Math.min(Math.max(1, Math.round(wanted)), this.subject.history.generations);
    if (held && !held.includes(generation)) {
      const gap = (other) => Math.abs((other ?? Infinity) - (generation ?? Infinity));
      generation = held.reduce((best, other) => (gap(other) <= gap(best) ? other : best));
    }
    this.playback.select(this, { generation: generation || null });
  }

  followAgent(agent) {
    if (!this.subject.agents || !this.playback.backend.live || this.selection.person) return;
    if (this.opening || !this.episode) return;
    this.agent = (agent + this.subject.agents) % this.subject.agents;
    this.episode.follow(this.agent);
    this.#configureInspector();
    this.#shown.seeks = null;
  }

  /** Draws the frame, if there is one and anything has changed. */
  draw(frame, banner) {
    const { hidden, seeks, thinking } = this.playback;
    this.#missingSince = frame ? null : (this.#missingSince ?? performance.now());
    // The last frame stands in while the clock waits for the next, but only briefly after a jump.
    const late = !frame && performance.now() > this.#missingSince + PATIENCE_MS;
    if (late && this.#shown.frame && seeks !== this.#shown.seeks) this.#clear();
    const message = this.#trouble(frame) || banner;
    update(this.parts.banner, { hidden: !message, textContent: message });
    this.#label();

    if (frame) this.#shown.seeks = seeks;
    frame ??= this.#shown.frame;
    if (!frame || !this.room?.height) return;
    const now = { frame, room: this.room, hidden, thinking, images: images.decoded };
    const changed = Object.keys(now).some((key) => now[key] !== this.#shown[key]);
    if (!changed && !this.painter.trails.areBehind(this.episode)) return;
    Object.assign(this.#shown, now);
    this.#layout = { groups: frame.layout, subject: this.selection.subject, person: this.selection.person };
    this.painter.paint(frame, this.episode, this.room, hidden, thinking ? this.agent : null);
    if (thinking) this.inspector.show(frame);
    this.element.dataset.step = frame.step;
  }

  #trouble(frame) {
    if (this.opening) return performance.now() > this.since + PATIENCE_MS ? "Preparing the episode…" : "";
    if (frame || !this.episode) return this.#failure;
    if (this.episode.failed) return "This step cannot be shown.";
    return this.#shown.frame ? "" : "Preparing the step…";
  }

  #clear() {
    const { groups, subject, person } = this.#layout;
    this.#shown = {};
    this.painter.clear();
    this.#configureInspector();
    this.inspector.clear(subject === this.selection.subject && person === this.selection.person ? groups : []);
    delete this.element.dataset.step;
  }

  #configureInspector() {
    const { switches, agents, controls } = this.subject;
    const keys = this.selection.person && [...Object.entries(controls?.keys ?? {}), ...GAME_KEYS];
    this.inspector.configure({ switches, off: this.selection.off, keys, agent: agents ? this.agent : null });
  }

  /** The part of the heading that says what was chosen. */
  #name() {
    const { parts, selection, subject } = this;
    const choosable = this.playback.subjects.length > 1 && !selection.person;
    update(find("h2", this.element), { textContent: selection.person ? "You" : subject.label, hidden: choosable });
    parts.subject.replaceChildren(...this.playback.subjects.map(({ label }, n) => new Option(label, n)));
    update(parts.subject, { value: selection.subject, hidden: !choosable });
    parts.generations.hidden = !subject.history || selection.person;
    parts.generation.value = selection.generation ?? "";
  }

  /** The part of the heading that says what is on show. */
  #label() {
    const { episode, parts, selection, subject } = this;
    const isChampion = !selection.person && subject.history && selection.generation === null && !this.opening;
    const caption = [
      selection.off.length && `without ${selection.off.map(words).join(", ")}`,
      isChampion && episode?.fromGeneration && `from generation ${figure(episode.fromGeneration)}`,
      isChampion && this.outdated && "a newer one is saved",
      episode?.place && words(episode.place),
    ];
    update(parts.caption, { textContent: caption.filter(Boolean).join(" · ") });
    const ended = Boolean(episode?.ended) && !this.opening;
    update(parts.result, { hidden: !ended });
    update(find("b", parts.result), { textContent: ended ? figure(episode.fitness) : "" });
  }

  #switch(group) {
    const { off } = this.selection;
    this.playback.select(this, { off: off.includes(group) ? off.filter((name) => name !== group) : [...off, group] });
  }

  #listen() {
    const { element, parts, playback } = this;
    element.onpointerdown = () => playback.activate(this);
    parts.subject.onchange = () => playback.select(this, { subject: +parts.subject.value, generation: null, off: [] });
    parts.generation.onchange = () => this.pickGeneration(parts.generation.valueAsNumber || null);
    find(".earlier", element).onclick = () => this.moveGeneration(-1);
    find(".later", element).onclick = () => this.moveGeneration(1);
    this.painter.canvas.onclick = (event) => {
      const agent = this.#shown.frame ? this.painter.agentAt(this.#shown.frame, event) : -1;
      if (agent >= 0) this.followAgent(agent);
    };
  }
}
