// What is on show, and the one clock that every pane follows.

import { clamp, figure, find, notify } from "viewer/dom.js";
import { NO_SELECTION, Pane } from "viewer/pane.js";
import { Person } from "viewer/person.js";

export const SPEEDS = [0.125, 0.25, 0.5, 1, 2, 4, 8, 16];
const VERDICTS = { 1: "You win", 0: "A draw", [-1]: "You lose" };
const BATCH = 8; // frames in one request
const REST_SECONDS = 2; // on the last frame, before the episode starts again
const TOUR_REST_SECONDS = 1;
const LONGEST_TICK = 0.1; // seconds; the clock does not run while the tab is hidden

export class Playback {
  panes = [];
  place = null;
  clock = 0; // in steps
  playing = true;
  speed = 1;
  thinking = true;
  touring = true; // whether a population goes on to the next generation
  wantedStep = null; // where the clock jumps once the episodes have got so far
  person = null;
  seeks = 0; // how often the clock has jumped
  #rested = 0;
  #allPanes;
  #beforeGame;
  #focusBeforeGame;

  /** `address` is what the page's address asks for, if anything. */
  constructor(backend, { subjects, version, opening, lasting, touring = true, hide = [] }, address) {
    Object.assign(this, { backend, subjects, version, touring, episodeNumber: opening.episode, hidden: new Set(hide) });
    this.#allPanes = [new Pane(this, 0), new Pane(this, 1)];
    const { generation, population, layout } = opening;
    const second = { subject: 1, population: population && Boolean(subjects[1]?.history), layout };
    const selections = [{ generation, population, layout }, second].slice(0, subjects.length);
    if (address && address.selections.every((selection) => this.#canShow(selection))) {
      Object.assign(this, address.state, backend.live ? {} : { episodeNumber: opening.episode });
      this.#arrange(address.selections, address.active);
      this.wantedStep = address.step;
    } else {
      this.#arrange(selections, 0, Boolean(lasting) && subjects.length === 1 && !population);
      for (const pane of this.panes) pane.showPoster();
    }
  }

  get step() {
    return Math.floor(this.clock);
  }

  get steps() {
    return Math.max(0, ...this.panes.map((pane) => pane.episode?.steps ?? 0));
  }

  /** Whether a person's game is under way. Until it ends, their moves drive the clock. */
  get inGame() {
    return this.person !== null && !this.panes[0].episode?.ended;
  }

  tick(seconds) {
    seconds = Math.min(seconds, LONGEST_TICK);
    // A pane whose episode did not open holds up a game, but not the other pane.
    const showing = this.panes.filter((pane) => pane.episode);
    const ready = !this.panes.some((pane) => pane.opening) && showing.length >= (this.person ? this.panes.length : 1);
    const pace = (this.inGame && this.person.controls.pace) || (showing[0]?.episode.pace ?? 1);
    const rate = pace * this.speed;
    // An earlier frame may stand in only while the clock moves on; between turns it stands still.
    const flowing = this.playing && !(this.inGame && this.person.controls.mode === "turns");
    const slack = (episode) => (flowing ? 2 * episode.stride(rate) - 1 : 0);
    const frameOf = ({ episode }) => episode?.frameAt(this.step, slack(episode));

    if (ready && this.wantedStep !== null) this.#reachWantedStep(showing);
    else if (ready && this.inGame) this.#followPerson(seconds * rate);
    else if (ready && this.playing && showing.every(frameOf)) this.#run(showing, seconds, rate);
    this.panes.forEach((pane, n) => pane.draw(frameOf(pane), n ? "" : this.#banner()));
    for (const { episode } of showing) {
      // In a game, a move must never wait behind a long request.
      episode?.fetchAround(this.step, episode.stride(rate), slack(episode), this.inGame ? 1 : BATCH);
    }
  }

  seek(step) {
    if (this.inGame) return;
    this.#jump(clamp(step, 0, this.steps));
    if (this.step === 0) this.#takeNewChampions();
  }

  stepBy(frames) {
    const grid = Math.max(...this.panes.map((pane) => pane.episode?.grid ?? 1));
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
    if (pane.selection.person && this.panes.length > 1) return;
    this.active = pane;
    for (const other of this.panes) other.element.classList.toggle("active", other === pane);
  }

  /** Changes what a pane shows, and starts the episode again unless it is to `keepStep`. */
  select(pane, change, keepStep = false) {
    const step = this.wantedStep ?? this.step;
    Object.assign(pane.selection, change);
    if (this.person) return this.#startGame(pane.selection);
    this.restart([pane]);
    if (keepStep) this.wantedStep = step;
  }

  /** The server has opened a later episode, since the first was over at once. */
  passOverTo(episode) {
    if (episode === this.episodeNumber) return;
    notify(`Episode ${episode - 1} ends almost at once, so this is episode ${episode}. B goes back.`);
    this.episodeNumber = episode;
  }

  pauseGame() {
    this.person?.releaseAll();
    if (this.inGame && this.person.started) this.playing = false;
  }

  /** `change` may set the episode and the place. */
  changeEpisode(change) {
    Object.assign(this, change);
    this.restart();
  }

  restart(panes = this.panes, lasting = false) {
    notify("");
    this.#jump(0);
    if (this.person) Object.assign(this, { person: new Person(this.person.controls), playing: true });
    for (const pane of this.panes) if (panes.includes(pane) || pane.outdated) pane.open(lasting);
  }

  /** Beside one subject comes the next, or else its own first generation. The left side stays. */
  toggleComparison() {
    if (this.person) return this.toggleGame();
    const [{ selection, subject: { history } }] = this.panes;
    if (this.panes.length > 1) return this.#arrange([selection]);
    const subject = (selection.subject + 1) % this.subjects.length;
    const population = selection.population && Boolean(this.subjects[subject].history);
    const { generations } = subject === selection.subject && history ? this.active : { generations: [] };
    const [first, last] = [generations.at(0), generations.at(-1)];
    const generation = (selection.generation === first ? last : first) ?? null;
    this.#arrange([selection, { subject, generation, population, layout: selection.layout }], 1);
  }

  toggleGame() {
    if (this.person) {
      this.person = null;
      if (document.activeElement === this.panes[0].parts.picture) this.#focusBeforeGame.focus();
      return this.#arrange(...this.#beforeGame);
    }
    this.#beforeGame = [this.panes.map((pane) => pane.selection), this.active.number];
    this.#focusBeforeGame = document.activeElement;
    this.#startGame(this.active.selection);
    if (this.person) this.panes[0].parts.picture.focus(); // or Space and Enter would press a button
  }

  /** `ask` is "reload" to read the files again, or "describe" if the server has done so. */
  async reload(ask = "reload") {
    try {
      const { subjects, version } = await this.backend.ask({ ask, choice: { episode: this.episodeNumber } });
      Object.assign(this, { subjects, version });
      if (!subjects.some(({ places }) => places.includes(this.place))) this.place = null;
      this.restart();
    } catch (error) {
      notify(error.message, true);
    }
  }

  /** Brings the runs' charts up to date, and all else if the server has read its files again. */
  async followRuns() {
    try {
      const { histories, version } = await this.backend.ask({ ask: "history" });
      histories.forEach((history, n) => (this.subjects[n].history = history));
      if (version <= this.version || this.inGame) return;
      this.version = version; // so that a fault is told once
      await this.reload("describe");
    } catch (error) {
      notify(error.message, true);
    }
  }

  #jump(step) {
    this.clock = step;
    this.wantedStep = null;
    this.#rested = 0;
    this.seeks++;
  }

  #reachWantedStep(panes) {
    const isReached = ({ episode }) => episode.ended || episode.failed || episode.steps >= this.wantedStep;
    if (panes.every(isReached)) this.#jump(Math.min(this.wantedStep, this.steps));
  }

  #canShow({ subject, generation, population }) {
    if (!this.subjects[subject]) return false;
    if (this.backend.live) return Boolean(this.subjects[subject].history) || (generation === null && !population);
    return this.backend.generations.includes(generation) && population === Boolean(this.backend.recordings[0].members);
  }

  /** Whenever an episode starts again, a run that has trained on may have a better champion. */
  async #takeNewChampions() {
    if (!this.backend.live || this.person || !this.panes.some(({ subject }) => subject.history)) return;
    await this.followRuns();
    if (!this.person && this.panes.some((pane) => pane.outdated)) this.restart([]);
  }

  #startGame(rival) {
    const { controls } = this.subjects[rival.subject];
    if (!controls) {
      if (this.person) this.toggleGame();
      return notify("This world declares no controls, so only a policy can play it.");
    }
    Object.assign(this, { person: new Person(controls), speed: Math.min(this.speed, 1) });
    if (!controls.side) return this.#arrange([{ subject: rival.subject, person: true }, rival], 1);
    // In a world with sides they share one game. Of a whole population, the generation's best plays.
    this.#arrange([{ ...rival, off: [], population: rival.member !== null, person: true }]);
  }

  #arrange(selections, active = 0, lasting = false) {
    this.panes = this.#allPanes.slice(0, selections.length);
    selections.forEach((selection, n) => (this.panes[n].selection = { ...NO_SELECTION, ...selection }));
    // A pane that stays is left in place, and so keeps the focus.
    for (const pane of this.#allPanes) {
      if (!this.panes.includes(pane)) pane.element.remove();
      else if (!pane.element.isConnected) find("#panes").append(pane.element);
    }
    find("#panes").classList.toggle("pair", selections.length > 1);
    this.activate(this.panes[active] ?? this.panes[0]);
    this.restart(this.panes, lasting);
  }

  #followPerson(steps) {
    const [{ episode }] = this.panes;
    if (this.playing && this.person.started) this.person.advance(episode, steps);
    this.clock = episode.steps;
  }

  #run(panes, seconds, rate) {
    const unfinished = panes.filter(({ episode }) => !episode.ended).map(({ episode }) => episode.steps);
    this.clock = Math.min(this.clock + seconds * rate, this.steps, ...unfinished);
    if (this.clock < this.steps || unfinished.length || this.person) return;
    const next = this.touring && this.active.nextOfTour();
    if ((this.#rested += seconds) < (next ? TOUR_REST_SECONDS : REST_SECONDS)) return;
    if (next) this.active.pickGeneration(next);
    else this.seek(0);
  }

  #banner() {
    if (!this.person) return "";
    if (this.inGame) return !this.person.started ? "Press one of your keys to start" : this.playing ? "" : "Paused";
    const [yours, theirs] = this.panes.map((pane) => pane.episode);
    if (!yours.sides && (!theirs?.ended || this.step < yours.steps)) return "";
    return `${this.#result(yours, theirs)}\nEnter plays again`;
  }

  /** Two roles' scores need not compare, so they get no verdict. */
  #result({ fitness, sides }, theirs) {
    if (this.person.controls.byRole) return `Game over: ${sides.map(([side, score]) => `${side} ${figure(Number(score))}`).join(", ")}`;
    const other = sides ? Number(sides[1][1]) : theirs.fitness;
    const lead = fitness === other ? 0 : Math.sign(fitness - other);
    return `${VERDICTS[lead] ?? "No result"}: ${figure(fitness)} against ${figure(other)}`;
  }
}
