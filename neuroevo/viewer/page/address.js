// What is on show, kept after the # of the page's address, so that a reload or a link returns to it.

import { SPEEDS } from "viewer/playback.js";

const WRITE_MS = 500; // browsers refuse changes that come much faster
const MAX_NUMBER = 2 ** 31;

const whole = (text, least) => (/^\d+$/.test(text) && +text >= least && +text < MAX_NUMBER ? +text : null);
const prefix = (pane) => (pane ? "right." : "");

/** What the address asks for, or nothing. Anyone may have typed it, so what makes no sense is left out. */
export function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (!given.has("episode")) return null;
  const selection = (pane) => {
    const get = (name) => given.get(prefix(pane) + name);
    return {
      subject: whole(get("subject"), 0) ?? 0,
      generation: whole(get("generation"), 1),
      off: given.getAll(`${prefix(pane)}without`),
      population: get("population") !== null,
      layout: ["overlay", "tiles"].includes(get("population")) ? get("population") : "auto",
      member: whole(get("member"), 0),
    };
  };
  return {
    selections: (given.has("right.subject") ? [0, 1] : [0]).map(selection),
    active: given.get("side") === "right" ? 1 : 0,
    step: whole(given.get("step"), 0) ?? 0,
    state: {
      episodeNumber: Math.min(whole(given.get("episode"), 1) ?? 1, 1e6),
      place: given.get("field"),
      speed: SPEEDS.find((speed) => speed === +given.get("speed")) ?? 1,
      playing: !given.has("paused"),
      thinking: given.get("thinking") !== "off",
      touring: given.get("tour") !== "off",
      hidden: new Set(given.getAll("hide")),
    },
  };
}

function addressOf(playback) {
  const { active, episodeNumber, hidden, panes, place, playing, speed, thinking, touring, wantedStep } = playback;
  const ofPane = ({ number, selection: { subject, generation, off, population, layout, member } }) =>
    [
      ["subject", subject || number ? subject : null],
      ["generation", generation],
      ["population", population ? layout : null],
      ["member", member],
      ...off.map((group) => ["without", group]),
    ].map(([name, value]) => [prefix(number) + name, value]);
  const pairs = [
    ["episode", episodeNumber],
    ["step", wantedStep ?? playback.step],
    ["paused", playing ? null : "yes"],
    ["speed", speed === 1 ? null : speed],
    ["field", place],
    ["thinking", thinking ? null : "off"],
    ["tour", touring ? null : "off"],
    ["side", active.number ? "right" : null],
    ...[...hidden].map((name) => ["hide", name]),
    ...panes.flatMap(ofPane),
  ];
  return `#${new URLSearchParams(pairs.filter(([, value]) => value !== null))}`;
}

export function keepAddress(playback) {
  const write = () => {
    if (playback.person || playback.panes.some((pane) => pane.opening)) return; // a game is not kept
    try {
      if (addressOf(playback) !== location.hash) history.replaceState(null, "", addressOf(playback));
    } catch {} // a page inside another may have no address of its own
  };
  setInterval(write, WRITE_MS);
  for (const type of ["keyup", "click"]) addEventListener(type, write);
  addEventListener("hashchange", () => location.reload());
}
