// A place on the page for one scan. It is blank from being given a scan until that one is drawn.

import { fetchImage } from "./requests.js";
import { Stills } from "./stills.js";
import { Volume } from "./volume.js";

export class Pane {
  queue = Promise.resolve(); // a viewer draws one thing at a time
  turn = 0; // what arrives for an earlier turn is dropped

  constructor(element) {
    element.innerHTML = '<div class="volume"></div><div class="still"></div><figcaption></figcaption>';
    [this.element, this.caption] = [element, element.lastChild];
    this.stills = this.viewer = new Stills(element.children[1]);
  }

  // Gives a sentence on what is shown, or on why nothing is.
  async show(coming, title = "") {
    const turn = ++this.turn;
    this.element.removeAttribute("data-shown");
    [this.caption.textContent, this.title] = ["Loading the scan", title];
    try {
      const scan = await coming;
      const isVolume = scan instanceof ArrayBuffer;
      await this.inTurn(turn, async () => {
        if (scan === this.spare?.buffer) [this.volume, this.spare] = [this.spare, this.volume];
        if (isVolume) await this.start();
        this.viewer = isVolume ? this.volume : this.stills;
        this.viewer.apply(this.view);
        await this.viewer.show(scan);
      });
      if (turn !== this.turn) return;
      this.element.dataset.shown = isVolume ? "volume" : "still";
      this.caption.textContent = title;
      return scan.note ?? "";
    } catch (error) {
      if (turn === this.turn) this.caption.textContent = "No scan";
      return error.message;
    }
  }

  async start() {
    this.volume ??= await (this.starting ??= Volume.start(this.element.firstChild));
  }

  // Loads the next case's volume into a second viewer, out of sight.
  async prepare(coming) {
    const [turn, scan] = [this.turn, await coming];
    if (!(scan instanceof ArrayBuffer)) return;
    await this.inTurn(turn, async () => {
      this.spare ??= await Volume.start(this.element.firstChild);
      this.spare.apply(this.view);
      await this.spare.load(scan);
    });
  }

  async showMap(ticket, choice) {
    const turn = this.turn;
    if (!this.element.dataset.shown) return;
    this.caption.textContent = "Making the map";
    let caption = this.title;
    try {
      const map = await fetchImage(ticket, "map", choice);
      await this.inTurn(turn, () => this.viewer.showMap(map));
    } catch (error) {
      caption = error.message;
    }
    if (turn === this.turn) this.caption.textContent = caption;
  }

  inTurn(turn, work) {
    const done = this.queue.then(() => turn === this.turn && work());
    this.queue = done.catch(() => {});
    return done;
  }

  apply(view) {
    this.view = view;
    this.viewer.apply(view);
  }

  // Volumes share their millimetres, which count from between the hippocampi.
  follow(leader) {
    const bothVolumes = [this, leader].every((pane) => pane.element.dataset.shown === "volume");
    if (bothVolumes) this.volume.moveTo(leader.volume.mm, false);
  }

  step(by) {
    if (this.element.dataset.shown) this.viewer.step(by);
  }
}
