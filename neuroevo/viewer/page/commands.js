// Everything that a key or a button can do.

import { clamp, find } from "viewer/dom.js";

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

function toggleHelp() {
  const help = find("#help");
  if (help.open) help.close();
  else help.showModal();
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
  previousEpisode: command(["b"], "Previous or next episode", (t) => goToEpisode(t, t.episodeNumber - 1), true),
  nextEpisode: command(["n"], "Previous or next episode", (t) => goToEpisode(t, t.episodeNumber + 1), true),
  place: command(["f"], "Next field", nextPlace, true),
  agent: command(["a"], "Next agent (or click one)", (t) => t.active.followAgent(t.active.agent + 1), true),
  compare: command(["c"], "Compare side by side", (t) => t.toggleComparison()),
  otherPane: command(["x"], "Choose the other side", (t) => t.activate(t.panes.find((p) => p !== t.active) ?? t.active)),
  thinking: command(["t"], "Show what it is thinking", (t) => (t.thinking = !t.thinking)),
  join: command(["y"], "Play it yourself", (t) => t.toggleGame(), true),
  reload: command(["r"], "Reload files, such as a map", (t) => t.reload(), true),
  help: command(["?"], "These keys", toggleHelp),
};

/** A key's name as worlds and `COMMANDS` spell it. */
const keyName = ({ key }) => (key === " " ? "Space" : key.length === 1 ? key.toLowerCase() : key);

function belongsToControl({ target, key }) {
  if (target.matches("select, input[type=number]")) return true;
  if (target.matches("input[type=range]")) return /^(Arrow|Page|Home|End)/.test(key);
  return target.matches("button, input") && (key === " " || key === "Enter");
}

function actionFor(playback, commands, overlays, event) {
  const key = keyName(event);
  if (playback.person && !find("#help").open) {
    if (key === "Escape") return () => playback.toggleGame();
    if (key === "Enter") return () => playback.restart();
    // Also after the game, when a late press must not change the speed or the generation.
    if (playback.person.uses(key)) {
      return () => {
        playback.person.press(key, event.repeat);
        playback.playing ||= playback.inGame;
      };
    }
  }
  if (/^[1-9]$/.test(key) && overlays[key - 1]) return () => playback.toggleOverlay(overlays[key - 1]);
  const found = commands.find(({ keys }) => keys.includes(key));
  return found && (() => found.run(playback, event));
}

/** `overlays` lists the overlays' names in the order of their number keys. */
export function listenToKeys(playback, commands, overlays) {
  addEventListener("keydown", (event) => {
    if (!event.key || event.ctrlKey || event.metaKey || event.altKey || belongsToControl(event)) return;
    const action = actionFor(playback, commands, overlays, event);
    if (action) event.preventDefault();
    action?.();
  });
  addEventListener("keyup", (event) => event.key && playback.person?.release(keyName(event)));
  addEventListener("blur", () => {
    playback.person?.releaseAll();
    if (playback.inGame && playback.person.started) playback.playing = false;
  });
  // A control that the mouse has used hands the keys back.
  addEventListener("click", ({ detail, target }) => {
    if (detail && !target.matches("select, option, input[type=number]")) document.activeElement.blur();
  });
  addEventListener("change", ({ target }) => target.matches("select, input[type=number]") && target.blur());
}
