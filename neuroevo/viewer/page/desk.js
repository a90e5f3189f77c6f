// The header and the footer, which mirror the theatre's state.

import { Chart } from "viewer/chart.js";
import { COMMANDS, goToEpisode, listenToKeys } from "viewer/commands.js";
import { figure, find, keyCap, keyRows, make, update, words } from "viewer/dom.js";

const button = (name) => find(`[data-command=${name}]`);

export class Desk {
  #overlays = [];
  #placesFor = null;

  constructor(theatre) {
    this.theatre = theatre;
    this.chart = new Chart(find("#chart"), (generation) => theatre.active.pickGeneration(generation));
    for (const element of document.querySelectorAll("[data-command]")) {
      const { keys, meaning, run } = COMMANDS[element.dataset.command];
      element.title = `${element.ariaLabel ?? meaning} (${keyCap(keys[0])})`;
      element.onclick = (event) => run(theatre, event);
    }
    find("#episode").onchange = ({ target }) => goToEpisode(theatre, target.valueAsNumber);
    find("#place").onchange = ({ target }) => theatre.relocate({ place: target.value || null });
    find("#scrubber").oninput = ({ target }) => {
      theatre.playing = false;
      theatre.seek(target.valueAsNumber);
    };

    const { live } = theatre.backend;
    const commands = Object.values(COMMANDS).filter(({ liveOnly }) => live || !liveOnly);
    const keys = commands.flatMap(({ keys, meaning }) => keys.map((key) => [key, meaning]));
    find("#help dl").append(...keyRows([...keys, ["1–9", "Overlays"]]));
    find("#help").onclick = () => find("#help").close();
    listenToKeys(theatre, commands, this.#overlays);
    document.body.classList.toggle("offline", !live);
    if (!live) find("#fixed-episode").textContent = `Episode ${theatre.episode} of seed ${theatre.active.subject.seed}`;
  }

  refresh() {
    this.#header();
    this.#transport();
    this.#overlayButtons();
    const { active, panes, person } = this.theatre;
    const alike = panes.filter(({ role }) => role.subject === active.role.subject);
    const marks = alike.map(({ role, tape }) => role.generation ?? tape?.born).filter(Boolean);
    this.chart.show(person ? null : active.subject.history, marks);
  }

  #header() {
    const { active, episode, panes, person, place, thinking } = this.theatre;
    const { subject } = active;
    update(document, { title: `${subject.label} · neuroevo` });
    update(find("#world"), { textContent: subject.world });
    if (document.activeElement !== find("#episode")) update(find("#episode"), { value: `${episode}` });
    if (this.#placesFor !== subject) {
      this.#placesFor = subject;
      const options = subject.places.map((name) => new Option(`Field: ${words(name)}`, name));
      find("#place").replaceChildren(new Option("Field: its own", ""), ...options);
    }
    update(find("#place"), { hidden: !subject.places.length });
    if (document.activeElement !== find("#place")) update(find("#place"), { value: place ?? "" });
    update(button("join"), { hidden: !subject.controls, textContent: person ? "Leave the game" : "Play it yourself" });
    const alone = !this.theatre.backend.live && this.theatre.backend.recordings.length < 2;
    update(button("compare"), { ariaPressed: `${panes.length > 1}`, hidden: alone || person !== null });
    update(button("thinking"), { ariaPressed: `${thinking}` });
    document.body.classList.toggle("thoughtless", !thinking);
  }

  #transport() {
    const { inGame, playing, speed, step, steps } = this.theatre;
    document.body.classList.toggle("playing", playing);
    update(button("play"), { ariaLabel: playing ? "Pause" : "Play" });
    for (const name of ["step", "stepBack"]) update(button(name), { disabled: inGame });
    update(find("#scrubber"), { max: `${steps}`, value: `${step}`, disabled: inGame });
    update(find("#position"), { textContent: `${figure(step)} / ${figure(steps)}` });
    update(find("#speed"), { textContent: speed < 1 ? `1/${1 / speed}×` : `${speed}×` });
  }

  #overlayButtons() {
    const { theatre } = this;
    for (const name of theatre.panes.flatMap(({ tape }) => [...(tape?.overlays ?? [])])) {
      if (this.#overlays.includes(name)) continue;
      const number = this.#overlays.push(name);
      const title = number < 10 ? `Overlay (${number})` : "Overlay";
      find("#overlays").append(make("button", { title, onclick: () => theatre.toggleOverlay(name) }, words(name)));
    }
    this.#overlays.forEach((name, n) => {
      update(find("#overlays").children[n], { ariaPressed: `${!theatre.hidden.has(name)}` });
    });
  }
}
