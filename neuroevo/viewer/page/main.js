import { keepAddress, readAddress } from "viewer/address.js";
import { OfflineFile, Server } from "viewer/backends.js";
import { Toolbars } from "viewer/toolbars.js";
import { find } from "viewer/dom.js";
import { Playback } from "viewer/playback.js";

const FOLLOW_MS = 1000;

const manifest = JSON.parse(find("#manifest").textContent);
const backend = manifest.recordings ? new OfflineFile(manifest.recordings) : new Server();
const playback = new Playback(backend, manifest, readAddress());
const toolbars = new Toolbars(playback);
keepAddress(playback);

let before;
requestAnimationFrame(function tick(now) {
  requestAnimationFrame(tick);
  playback.tick((now - (before ?? now)) / 1000);
  toolbars.refresh();
  before = now;
});

while (backend.live && !backend.stopped) {
  await playback.followRuns();
  await new Promise((resolve) => setTimeout(resolve, FOLLOW_MS));
}
