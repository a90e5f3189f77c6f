// The header and the footer, which mirror the playback's state.

import { Chart, lastGeneration } from "viewer/chart.js";
import { COMMANDS, goToEpisode, listenToKeys } from "viewer/commands.js";
import { comparison } from "viewer/comparison.js";
import { figure, find, keyCap, keyRows, make, update, words } from "viewer/dom.js";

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

  constructor(playback) {
    this.playback = playback;
    this.chart = new Chart(find("#chart"), (generation) => playback.active.pickGeneration(generation));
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
    find("#help dl").append(...keyRows([...keys, ["1–9", "Overlays"]]));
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
    this.chart.show(person ? null : active.subject.history, marks);
    if (active.subject.history) this.#runState(active.subject);
  }

  #header() {
    const { active, episodeNumber, panes, person, place, thinking } = this.playback;
    const { subject } = active;
    update(document, { title: `${subject.label} · neuroevo` });
    update(find("#world"), { textContent: subject.world });
    if (document.activeElement !== find("#episode")) update(find("#episode"), { value: `${episodeNumber}` });
    if (this.#placesFor !== subject) {
      this.#placesFor = subject;
      const options = subject.places.map((name) => new Option(`Field: ${words(name)}`, name));
      find("#place").replaceChildren(new Option("Field: default", ""), ...options);
    }
    update(find("#place"), { hidden: !subject.places.length });
    if (document.activeElement !== find("#place")) update(find("#place"), { value: place ?? "" });
    update(button("join"), { hidden: !subject.controls, textContent: person ? "Leave the game" : "Play it yourself" });
    const alone = !this.playback.backend.live && this.playback.backend.recordings.length < 2;
    update(button("compare"), { ariaPressed: `${panes.length > 1}`, hidden: alone || person !== null });
    update(button("thinking"), { ariaPressed: `${thinking}` });
    document.body.classList.toggle("no-inspector", !thinking);
  }

  #comparison() {
    const { text, unlike } = comparison(this.playback);
    update(find("#comparison"), { textContent: text, hidden: !text, className: unlike ? "unlike" : "" });
  }

  /** The line above the chart. */
  #runState({ label, history, changedByPlaces }) {
    const { backend, place, subjects } = this.playback;
    const parts = [`${figure(lastGeneration(history))} generations`, !backend.stopped && stateOf(history)];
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
    for (const name of playback.panes.flatMap(({ episode }) => [...(episode?.overlays ?? [])])) {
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
