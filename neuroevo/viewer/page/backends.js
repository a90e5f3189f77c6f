// Where frames come from. Both backends answer `ask(request)` as session.py does.

import { notify } from "viewer/dom.js";
import { images } from "viewer/images.js";

const STOPPED = "The viewer has stopped. Start it again with neuroevo watch.";

/** The server, which answers requests in the order that they were made. */
export class Server {
  live = true;
  stopped = false;
  #waiting = [];

  constructor() {
    this.socket = new WebSocket(`ws://${location.host}${location.pathname}socket`);
    this.opened = new Promise((resolve) => (this.socket.onopen = resolve));
    this.socket.onmessage = ({ data }) => this.#waiting.shift()(JSON.parse(data));
    this.socket.onclose = () => {
      this.stopped = true;
      notify(STOPPED, true);
      for (const resolve of this.#waiting.splice(0)) resolve({ error: STOPPED });
    };
  }

  async ask(request) {
    await this.opened;
    if (this.stopped) throw new Error(STOPPED);
    const reply = await new Promise((resolve) => {
      this.#waiting.push(resolve);
      if (this.socket.readyState === WebSocket.OPEN) this.socket.send(JSON.stringify(request));
    });
    if (reply.error) throw new Error(reply.error);
    images.add(reply.images);
    return reply;
  }
}

/** The recordings inside an offline file. It answers with the whole chunk that holds a step. */
export class OfflineFile {
  live = false;
  #open = [];

  constructor(recordings) {
    this.recordings = recordings;
  }

  /** In order, with the champion last. */
  get generations() {
    return this.recordings.map((one) => one.generation).sort((a, b) => (a ?? Infinity) - (b ?? Infinity));
  }

  async ask({ ask, pane, choice, steps }) {
    if (ask === "open") this.#open[pane] = this.recordings.find((one) => one.generation === choice.generation);
    const { chunks, chunkFrames, ...facts } = this.#open[pane];
    const frame = Math.ceil(steps[0] / facts.grid);
    return { ...(await inflate(chunks[Math.floor(frame / chunkFrames)])), ...facts };
  }
}

function inflate(base64) {
  const letters = atob(base64);
  const bytes = new Uint8Array(letters.length);
  for (let n = 0; n < bytes.length; n++) bytes[n] = letters.charCodeAt(n);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}
