// Everything that a key or a button can do.

import { clamp, find, keyRows } from "viewer/dom.js";
import { gameKeys } from "viewer/person.js";

const MAX_EPISODE = 1_000_000;
const SEEK_SHARE = 0.05;

export function goToEpisode(playback, episode) {
  playback.changeEpisode({ episodeNumber: clamp(Math.round(episode) || playback.episodeNumber, 1, MAX_EPISODE) });
}

function nextPlace(playback) {
  const places = [null, ...playback.active.subject.places];
  if (places.length > 1) playback.changeEpisode({ place: places[(places.indexOf(playback.place) + 1) % places.length] });
}

function seekShare(playback, share) {
  playback.seek(playback.clock + Math.sign(share) * Math.ceil(Math.abs(share) * playback.steps));
}

function jumpTo(playback, step) {
  playback.playing = false;
  playback.seek(step);
}

export function toggleHelp(playback) {
  const help = find("#help");
  if (help.open) return help.close();
  playback.pauseGame();
  find("#game-keys").hidden = !playback.person;
  find("#game-keys dl").replaceChildren(...keyRows(gameKeys(playback.person?.controls)));
  help.showModal();
}

const leap = (event) => (event.shiftKey ? 10 : 1);
const command = (keys, meaning, run, liveOnly = false) => ({ keys, meaning, run, liveOnly });

export const COMMANDS = {
  play: command(["Space", "p"], "Play or pause", (t) => t.togglePlaying()),
  stepBack: command([","], "Step back or on", (t) => t.stepBy(-1)),
  step: command(["."], "Step back or on", (t) => t.stepBy(1)),
  rewind: command(["j"], "Scrub back or on", (t) => seekShare(t, -SEEK_SHARE)),
  skip: command(["l"], "Scrub back or on", (t) => seekShare(t, SEEK_SHARE)),
  start: command(["Home"], "First or last step", (t) => jumpTo(t, 0)),
  end: command(["End"], "First or last step", (t) => jumpTo(t, Infinity)),
  slower: command(["ArrowDown"], "Slower or faster", (t) => t.changeSpeed(-1)),
  faster: command(["ArrowUp"], "Slower or faster", (t) => t.changeSpeed(1)),
  earlier: command(["ArrowLeft"], "Generation (Shift: by ten)", (t, e) => t.active.moveGeneration(-leap(e))),
  later: command(["ArrowRight"], "Generation (Shift: by ten)", (t, e) => t.active.moveGeneration(leap(e))),
  population: command(["g"], "The whole population, or one genome", (t) => t.active.togglePopulation(), true),
  back: command(["Escape"], "Back to the population", (t) => t.active.leaveMember(), true),
  layout: command(["o"], "Overlay the population, or tile it", (t) => t.active.toggleLayout(), true),
  tour: command(["s"], "Go on to the next generation by itself", (t) => (t.touring = !t.touring)),
  previousEpisode: command(["b"], "Previous or next episode", (t) => goToEpisode(t, t.episodeNumber - 1), true),
  nextEpisode: command(["n"], "Previous or next episode", (t) => goToEpisode(t, t.episodeNumber + 1), true),
  place: command(["f"], "Next field", nextPlace, true),
  agent: command(["a"], "Next agent or genome (or click one)", (t) => t.active.followNext(), true),
  compare: command(["c"], "Compare side by side", (t) => t.toggleComparison()),
  otherPane: command(["x"], "Choose the other side", (t) => t.activate(t.panes.find((p) => p !== t.active) ?? t.active)),
  thinking: command(["t"], "Show what it is thinking", (t) => (t.thinking = !t.thinking)),
  join: command(["y"], "Play it yourself", (t) => t.toggleGame(), true),
  reload: command(["r"], "Reload files, such as a map", (t) => t.reload(), true),
  help: command(["?"], "These keys", (t) => toggleHelp(t)),
};
