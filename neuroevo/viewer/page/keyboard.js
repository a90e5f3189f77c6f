// Decides whether a key belongs to the focused control, to a person's game or to a command.

import { toggleHelp } from "viewer/commands.js";
import { find } from "viewer/dom.js";

let byPointer = false; // whether the focus was last placed by a pointer

/** A key's name as worlds and `COMMANDS` spell it. */
const keyName = ({ key }) => (key === " " ? "Space" : key.length === 1 ? key.toLowerCase() : key);

/** An open menu never passes its keys on, so a menu here is a closed one. */
function belongsToControl({ target, key }) {
  const moves = /^(Arrow|Page|Home|End)/.test(key);
  const activates = key === " " || key === "Enter";
  if (target.matches("input[type=number]")) return moves || /^(\d|Enter|Backspace|Delete)$/.test(key);
  if (target.matches("select")) return !byPointer && (moves || activates);
  if (target.matches("input[type=range]")) return moves;
  return target.matches("button, input") && activates;
}

function actionFor(playback, commands, overlays, event) {
  const key = keyName(event);
  if (find("#help").open) return key === "?" && (() => toggleHelp(playback));
  if (playback.person) {
    if (key === "Escape") return () => playback.toggleGame();
    if (key === "Enter") return () => event.repeat || playback.restart();
    // Also after the game, when a late press must not change the speed or the generation.
    if (playback.person.uses(key)) {
      return () => {
        playback.person.press(key, event.repeat);
        playback.playing ||= playback.inGame;
      };
    }
  }
  if (key === "Escape" && event.target.matches("select, input")) return () => event.target.blur();
  if (/^[1-9]$/.test(key) && overlays[key - 1]) return () => playback.toggleOverlay(overlays[key - 1]);
  const found = commands.find(({ keys }) => keys.includes(key));
  return found && (() => found.run(playback, event));
}

/** `overlays` lists the overlays' names in the order of their number keys. */
export function listenToKeys(playback, commands, overlays) {
  addEventListener("keydown", (event) => {
    if (event.key === "Tab") byPointer = false;
    if (!event.key || event.ctrlKey || event.metaKey || event.altKey || belongsToControl(event)) return;
    const action = actionFor(playback, commands, overlays, event);
    if (!action) return;
    event.preventDefault();
    action();
  });
  addEventListener("keyup", (event) => event.key && playback.person?.release(keyName(event)));
  addEventListener("blur", () => playback.pauseGame());
  // A control that the pointer has used hands the keys back. One that was reached by Tab keeps them.
  addEventListener("pointerdown", () => (byPointer = true), true);
  addEventListener("click", ({ detail, target }) => {
    if (detail && !target.matches("select, option, input[type=number]")) document.activeElement.blur();
  });
  addEventListener("change", ({ target }) => byPointer && target.blur());
}
