// One player on show: its heading, its picture and its inspector.

import { clamp, figure, find, notify, update, words } from "viewer/dom.js";
import { nearestGeneration, placeOf, shownGenerations } from "viewer/generations.js";
import { images } from "viewer/images.js";
import { Inspector } from "viewer/inspector.js";
import { Painter } from "viewer/painter.js";
import { Episode } from "viewer/episode.js";
import { gameKeys } from "viewer/person.js";

const PATIENCE_MS = 400; // before it says that it is busy

/** Without the folders that all share, which would push what tells them apart out of sight. */
function shortNames(labels) {
  const [first] = labels;
  const folders = [...first.matchAll(/[/\\](?=.)/g)].map(({ index }) => first.slice(0, index + 1));
  const shared = folders.findLast((folder) => labels.every((label) => label.startsWith(folder) && label !== folder));
  return labels.map((label) => label.slice(shared?.length ?? 0));
}

export const NO_SELECTION = {
  subject: 0,
  generation: null,
  off: [],
  person: false,
  population: false,
  layout: "auto",
  member: null, // of the population, who then plays alone
};

export class Pane {
  /** What it shows. The episode and the place are the playback's, and the same in every pane. */
  selection = { ...NO_SELECTION };
  agent = 0;
  episode = null;
  opening = false;
  #agentOf = null; // the subject whose agent that is
  #failure = ""; // why the episode did not open
  #shown = {};
  #layout = {}; // of the last frame on show, with whose it was
  #request = null;
  #missingSince = null;

  constructor(playback, number) {
    Object.assign(this, { playback, number });
    this.element = find("#pane").content.firstElementChild.cloneNode(true);
    const parts = ["subject", "generations", "generation", "caption", "result", "picture", "banner", "back"];
    this.parts = Object.fromEntries(parts.map((name) => [name, find(`.${name}`, this.element)]));
    this.painter = new Painter(find("canvas", this.element));
    this.inspector = new Inspector(find(".inspector", this.element), (group) => this.#switch(group));
    new ResizeObserver(([entry]) => (this.room = entry.contentRect)).observe(this.parts.picture);
    this.#listen();
  }

  get subject() {
    return this.playback.subjects[this.selection.subject];
  }

  /** Whether it shows a generation's genomes at once. */
  get crowded() {
    return this.selection.population && this.selection.member === null;
  }

  get generations() {
    return shownGenerations(this.playback.backend, this.subject.history, this.selection.population);
  }

  /** Whether its run has saved another champion since the episode opened. */
  get outdated() {
    const { episode, selection, subject } = this;
    if (selection.person || selection.population) return false;
    return Boolean(episode && subject.history) && episode.champion !== subject.history.champion;
  }

  /** Shows a frame that came with the page, until the episode is ready. */
  showPoster() {
    images.add(this.subject.poster.images);
    this.episode = Object.assign(new Episode(null, structuredClone(this.subject.poster)), { idle: true });
  }

  /** Opens the chosen episode. Of calls that come while one is under way, the last counts. */
  async open(lasting = false) {
    const { agents, ownAgents, places, switches } = this.subject;
    this.selection.off = this.selection.off.filter((group) => switches.includes(group));
    if (this.agent >= agents || (ownAgents && this.#agentOf !== this.selection.subject)) this.agent = ownAgents?.[0] ?? 0;
    this.#agentOf = this.selection.subject;
    const { subject, generation, off, person, population, layout, member } = this.selection;
    const place = places.includes(this.playback.place) ? this.playback.place : null;
    const choice = { subject, generation, off, place, population, layout, member, episode: this.playback.episodeNumber };
    this.#request = { ask: person ? "join" : "open", choice, steps: [0], agent: this.agent, lasting };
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
        if (request.lasting) this.playback.passOverTo(reply.episode);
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

  /** Moves through a run's generations, as far as there are any. Its champion comes last. */
  moveGeneration(by) {
    if (!this.subject.history) return notify("Only a run folder has generations.");
    const { generations, selection } = this;
    const place = clamp(placeOf(generations, selection.generation) + by, 0, generations.length - 1);
    const generation = generations.at(place);
    if (generation !== undefined && generation !== selection.generation) this.pickGeneration(generation);
  }

  /** Takes the nearest generation that there is. */
  pickGeneration(wanted) {
    this.playback.select(this, { generation: this.nearestGeneration(wanted), member: null });
  }

  nearestGeneration(wanted) {
    return nearestGeneration(this.generations, wanted && Math.max(1, Math.round(wanted)));
  }

  /** The generation that a tour goes on to: the next, or the newest of a run that is training. A file loops. */
  nextOfTour() {
    if (!this.crowded) return null;
    const { history } = this.subject;
    const later = this.generations.filter((generation) => generation > this.selection.generation);
    if (!this.playback.backend.live && this.generations.length > 1) later.push(this.generations[0]);
    return later.at(history.state === "running" && !history.silent ? -1 : 0) ?? null;
  }

  togglePopulation() {
    if (!this.subject.history) return notify("Only a run folder has a population.");
    if (this.selection.member !== null) return this.leaveMember();
    this.playback.select(this, { population: !this.selection.population, off: [] });
  }

  toggleLayout() {
    const members = this.episode?.members;
    if (members) this.playback.select(this, { layout: members.tiles ? "overlay" : "tiles" }, true);
  }

  leaveMember() {
    if (this.selection.member !== null) this.playback.select(this, { member: null, off: [] }, true);
  }

  /** Of a population its leader, of a team the next agent, and else the population's next genome. */
  followNext() {
    const { episode, selection, subject } = this;
    if (episode?.members) this.#openMember(episode.members.leader);
    else if (subject.agents) this.followAgent(this.agent + 1);
    else if (episode?.standing) this.playback.select(this, { member: (selection.member + 1) % episode.standing.kept }, true);
  }

  #openMember(member) {
    this.playback.thinking = true;
    this.playback.select(this, { member: this.episode.members.rows[member] }, true);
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
    this.#label(frame ?? this.#shown.frame);

    if (frame) this.#shown.seeks = seeks;
    frame ??= this.#shown.frame;
    if (!frame || !this.room?.height) return;
    const now = { frame, room: this.room, hidden, thinking, images: images.decoded };
    const changed = Object.keys(now).some((key) => now[key] !== this.#shown[key]);
    if (!changed && !this.painter.trails.areBehind(this.episode)) return;
    Object.assign(this.#shown, now);
    this.#layout = { groups: frame.layout, subject: this.selection.subject, person: this.selection.person };
    this.painter.paint(frame, this.episode, this.room, hidden, thinking && !this.crowded ? this.#ringed : null);
    if (thinking) this.inspector.show(frame);
    this.element.dataset.step = frame.step;
  }

  get #ringed() {
    const { controls } = this.subject;
    return this.selection.person && controls.side ? controls.agent : this.agent;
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
    const { agents, ownAgents, controls } = this.subject;
    const switches = ownAgents?.includes(this.agent) === false ? [] : this.subject.switches;
    const keys = this.selection.person && gameKeys(controls);
    this.inspector.configure({ switches, off: this.selection.off, keys, agent: agents && !ownAgents ? this.agent : null });
  }

  /** The part of the heading that says what was chosen. */
  #name() {
    const { parts, selection, subject } = this;
    const choosable = this.playback.subjects.length > 1 && !selection.person;
    const names = shortNames(this.playback.subjects.map(({ label }) => label));
    const heading = selection.person ? { textContent: "You", title: "" } : { textContent: names[selection.subject], title: subject.label };
    update(find("h2", this.element), { ...heading, hidden: choosable });
    parts.subject.replaceChildren(...names.map((name, n) => new Option(name, n)));
    update(parts.subject, { value: selection.subject, title: subject.label, hidden: !choosable });
    this.element.classList.toggle("population", this.crowded);
    parts.back.hidden = selection.member === null;
    parts.generation.placeholder = selection.population ? "newest" : "champion";
    parts.result.firstChild.textContent = this.crowded ? "best fitness " : "final fitness ";
    parts.generations.hidden = !subject.history || selection.person;
    parts.generation.value = selection.generation ?? "";
  }

  /** The part of the heading that says what is on show. */
  #label(frame) {
    const { episode, parts, selection, subject } = this;
    const isChampion = !selection.person && !selection.population && subject.history && selection.generation === null && !this.opening;
    const { members, standing } = episode ?? {};
    const thinker = subject.ownAgents?.includes(this.agent) === false && !members && subject.agentNames[this.agent];
    const rival = `${subject.label}${selection.generation ? ` at generation ${figure(selection.generation)}` : ""}`;
    const caption = [
      selection.person ? subject.controls?.side && `as ${subject.controls.side} against ${rival}` : episode?.match,
      !selection.person && thinker && `showing what ${thinker} thinks`,
      members && `${frame?.playing ?? members.count} of ${members.count} playing`,
      members && members.count < standing.population && `a sample of the ${figure(standing.population)}`,
      members?.rows.length && "click one to see it think",
      standing?.rank && `ranked ${figure(standing.rank)} of ${figure(standing.population)} in training`,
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
    parts.subject.onchange = () => {
      const subject = +parts.subject.value;
      const population = this.selection.population && Boolean(playback.subjects[subject].history);
      playback.select(this, { ...NO_SELECTION, subject, population });
    };
    parts.back.onclick = () => this.leaveMember();
    parts.generation.onchange = () => this.pickGeneration(parts.generation.valueAsNumber || null);
    find(".earlier", element).onclick = () => this.moveGeneration(-1);
    find(".later", element).onclick = () => this.moveGeneration(1);
    const { canvas } = this.painter;
    const pointedAt = (event) => (this.#shown.frame ? this.painter.agentAt(this.#shown.frame, event, this.episode.members?.tiles) : -1);
    canvas.onpointermove = (event) => canvas.classList.toggle("clickable", playback.backend.live && pointedAt(event) >= 0);
    // On the press, since what moves would be gone by the release.
    canvas.onpointerdown = (event) => {
      const agent = event.button ? -1 : pointedAt(event);
      if (agent >= 0 && this.episode.members) this.#openMember(agent);
      else if (agent >= 0) this.followAgent(agent);
    };
  }
}
