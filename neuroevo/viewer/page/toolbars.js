// The header and the footer, which mirror the playback's state.

import { Chart, lastGeneration } from "viewer/chart.js";
import { COMMANDS, goToEpisode } from "viewer/commands.js";
import { comparison } from "viewer/comparison.js";
import { counted, figure, find, keyCap, keyRows, make, update, words } from "viewer/dom.js";
import { listenToKeys } from "viewer/keyboard.js";

const OTHER_RULES = "scored under other rules than the episode on show";

const button = (name) => find(`[data-command=${name}]`);

function stateOf({ state, silent }) {
  if (silent) return `stopped or stalled: no progress for ${duration(silent)}`;
  return state === "running" ? "training" : state;
}

function duration(seconds) {
  const [size, unit] = [[86400, "days"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${figure(Math.floor(seconds / size))} ${unit}`;
}

export class Toolbars {
  #overlays = [];
  #placesFor = null;
  #episodeShown = null;
  #placeShown = null;

  constructor(playback) {
    this.playback = playback;
    const nearest = (generation) => playback.active.nearestGeneration(generation);
    this.chart = new Chart(find("#chart"), nearest, (generation) => playback.active.pickGeneration(generation));
    for (const element of document.querySelectorAll("[data-command]")) {
      const { keys, meaning, run } = COMMANDS[element.dataset.command];
      element.title = `${element.ariaLabel ?? meaning} (${keyCap(keys[0])})`;
      element.onclick = (event) => run(playback, event);
    }
    find("#episode").onchange = ({ target }) => goToEpisode(playback, target.valueAsNumber);
    find("#place").onchange = ({ target }) => playback.changeEpisode({ place: target.value || null });
    find("#scrubber").oninput = ({ target }) => {
      playback.playing = false;
      playback.seek(target.valueAsNumber);
    };

    const { live } = playback.backend;
    const commands = Object.values(COMMANDS).filter(({ liveOnly }) => live || !liveOnly);
    const keys = commands.flatMap(({ keys, meaning }) => keys.map((key) => [key, meaning]));
    find("#help > dl").append(...keyRows([...keys, ["1–9", "Overlays"]]));
    find("#help").onclick = () => find("#help").close();
    listenToKeys(playback, commands, this.#overlays);
    document.body.classList.toggle("offline", !live);
    if (!live) find("#fixed-episode").textContent = `Episode ${playback.episodeNumber} of seed ${playback.active.subject.seed}`;
  }

  refresh() {
    this.#header();
    this.#comparison();
    this.#transport();
    this.#overlayButtons();
    const { active, panes, person } = this.playback;
    const alike = panes.filter(({ selection }) => selection.subject === active.selection.subject);
    const marks = alike.map(({ selection, episode }) => selection.generation ?? episode?.fromGeneration).filter(Boolean);
    this.chart.show(person ? null : active.subject.history, marks, active.subject.judgedApart);
    if (active.subject.history) this.#runState(active.subject);
  }

  #header() {
    const { active, episodeNumber, panes, person, place, thinking } = this.playback;
    const { subject } = active;
    update(document, { title: `${subject.label} · neuroevo` });
    update(find("#world"), { textContent: subject.world });
    const typing = document.activeElement === find("#episode") && episodeNumber === this.#episodeShown;
    this.#episodeShown = episodeNumber;
    if (!typing) update(find("#episode"), { value: `${episodeNumber}` });
    if (this.#placesFor !== subject) {
      this.#placesFor = subject;
      const options = subject.places.map((name) => new Option(`Field: ${words(name)}`, name));
      find("#place").replaceChildren(new Option("Field: default", ""), ...options);
    }
    update(find("#place"), { hidden: !subject.places.length });
    const choosing = document.activeElement === find("#place") && place === this.#placeShown;
    this.#placeShown = place;
    if (!choosing) update(find("#place"), { value: place ?? "" });
    update(button("join"), { hidden: !subject.controls, textContent: person ? "Leave the game" : "Play it yourself" });
    const alone = !this.playback.backend.live && this.playback.backend.recordings.length < 2;
    update(button("compare"), { ariaPressed: `${panes.length > 1}`, hidden: alone || person !== null });
    update(button("thinking"), { ariaPressed: `${thinking}`, hidden: panes.every((pane) => pane.crowded) });
    update(button("population"), { ariaPressed: `${active.selection.population}`, hidden: !subject.history });
    update(button("tour"), { ariaPressed: `${this.playback.touring}`, hidden: !active.crowded });
    const tiles = active.episode?.members?.tiles;
    update(button("layout"), { hidden: !active.crowded, ...(tiles === undefined ? {} : { ariaPressed: `${tiles}` }) });
    document.body.classList.toggle("no-inspector", !thinking);
  }

  #comparison() {
    const { text: sentences, unlike } = comparison(this.playback);
    const text = [this.playback.active.episode?.standing?.caveat, sentences].filter(Boolean).join(" ");
    update(find("#comparison"), { textContent: text, hidden: !text, className: unlike ? "unlike" : "" });
  }

  /** The line above the chart. */
  #runState({ label, history, changedByPlaces }) {
    const { backend, place, subjects } = this.playback;
    const parts = [counted(lastGeneration(history), "generation"), !backend.stopped && stateOf(history)];
    const otherRules = !history.ownRules || changedByPlaces[place]?.length;
    const notes = [
      subjects.length > 1 && label,
      parts.filter(Boolean).join(", "),
      history.rescored.length && `scoring changed after generation ${history.rescored.map(figure).join(" and ")}`,
      otherRules && OTHER_RULES,
    ];
    update(find("#run-state"), { textContent: notes.filter(Boolean).join(" · ") });
  }

  #transport() {
    const { inGame, playing, speed, step, steps } = this.playback;
    document.body.classList.toggle("playing", playing);
    update(button("play"), { ariaLabel: playing ? "Pause" : "Play" });
    for (const name of ["step", "stepBack"]) update(button(name), { disabled: inGame });
    update(find("#scrubber"), { max: `${steps}`, value: `${step}`, disabled: inGame });
    update(find("#position"), { textContent: `${figure(step)} / ${figure(steps)}` });
    update(find("#speed"), { textContent: speed < 1 ? `1/${1 / speed}×` : `${speed}×` });
  }

  #overlayButtons() {
    const { playback } = this;
    // Only one whose name is computed, and not in the first scene, comes late.
    const met = playback.panes.flatMap(({ episode }) => [...(episode?.overlays ?? [])]);
    for (const name of [...playback.subjects.flatMap(({ overlays }) => overlays), ...met]) {
      if (this.#overlays.includes(name)) continue;
      const number = this.#overlays.push(name);
      const title = number < 10 ? `Overlay (${number})` : "Overlay";
      find("#overlays").append(make("button", { title, onclick: () => playback.toggleOverlay(name) }, words(name)));
    }
    this.#overlays.forEach((name, n) => {
      update(find("#overlays").children[n], { ariaPressed: `${!playback.hidden.has(name)}` });
    });
  }
}
