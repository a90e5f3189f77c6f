import { Archive, Server } from "viewer/backends.js";
import { Desk } from "viewer/desk.js";
import { find, notify } from "viewer/dom.js";
import { Theatre } from "viewer/theatre.js";

const FOLLOW_MS = 1000;

const programme = JSON.parse(find("#programme").textContent);
const backend = programme.archive ? new Archive(programme.archive) : new Server();
const theatre = new Theatre(backend, programme);
const desk = new Desk(theatre);

let before;
requestAnimationFrame(function tick(now) {
  requestAnimationFrame(tick);
  theatre.tick((now - (before ?? now)) / 1000);
  desk.refresh();
  before = now;
});

while (backend.live && theatre.subjects.some((subject) => subject.history)) {
  await theatre.followRuns().catch((error) => notify(error.message));
  await new Promise((resolve) => setTimeout(resolve, FOLLOW_MS));
}
