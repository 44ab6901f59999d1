// A place on the page for one scan. It is blank from being given a scan until that one is drawn.

import { PLANES, Plane } from "./plane.js";
import { fetchVoxels } from "./requests.js";

const RIGHT_HIPPOCAMPUS_MM = [0, 0, -27]; // along the scan's axes, from between the hippocampi

export class Pane {
  turn = 0; // what arrives for an earlier turn is dropped

  constructor(element, onMove) {
    element.innerHTML = '<div class="planes"></div><small></small><figcaption></figcaption>';
    const [grid, place, caption] = element.children;
    Object.assign(this, { element, place, caption, onMove });
    this.planes = Object.keys(PLANES).map((name) => new Plane(grid, name));
    for (const plane of this.planes) {
      const point = (event) => event.buttons === 1 && this.scan && this.moveTo(plane.pointedAt(event, this.at), false);
      plane.canvas.onpointerdown = plane.canvas.onpointermove = point;
      plane.canvas.onclick = () => this.scan && this.moveTo(this.at); // zooming follows once the drag has ended
      plane.canvas.onwheel = (event) => (event.preventDefault(), this.step(-Math.sign(event.deltaY), plane.through));
    }
    new ResizeObserver(() => this.draw()).observe(element);
  }

  // Gives a sentence on what is shown, or on why nothing is.
  async show(coming, title = "") {
    const turn = ++this.turn;
    Object.assign(this, { scan: null, map: null, outlines: null, title, asked: {} });
    this.element.removeAttribute("data-shown");
    this.caption.textContent = "Loading the scan";
    const scan = await coming.catch((error) => ({ note: error.message }));
    if (turn !== this.turn) return;
    this.caption.textContent = scan.voxels ? title : "No scan";
    if (!scan.voxels) return scan.note;
    this.scan = scan;
    this.element.dataset.shown = scan.planes ? "volume" : "still";
    this.place.hidden = scan.planes;
    this.moveToMm(scan.planes ? RIGHT_HIPPOCAMPUS_MM : [0, 0, 0]);
    return scan.note;
  }

  // Fetches the "map" or the "outlines", unless it already has. A failure is shown, and tried again next time.
  async add(layer, ticket, query = {}) {
    const [turn, wanted] = [this.turn, JSON.stringify(query)];
    if (!this.scan || this.asked[layer] === wanted) return;
    this.asked[layer] = wanted;
    this.caption.textContent = `Making the ${layer}`;
    const found = await fetchVoxels(ticket, layer, query).catch((error) => ({ problem: error.message }));
    if (turn !== this.turn || this.asked[layer] !== wanted) return;
    this.caption.textContent = found.problem ?? this.title;
    this[layer] = found.problem ? null : found;
    if (found.problem) delete this.asked[layer];
    this.draw();
  }

  apply(view) {
    this.view = view;
    this.draw();
  }

  step(by, axis = 0) {
    if (this.scan) this.moveTo(this.at.with(axis, this.at[axis] + by));
  }

  follow(leader) {
    if (this.scan && this.scan.planes === leader.scan?.planes) this.moveToMm(leader.mm);
  }

  get mm() {
    return this.at.map((index, axis) => (index - this.scan.origin[axis]) * this.scan.mm[axis]);
  }

  moveToMm(mm) {
    this.settle(mm.map((one, axis) => this.scan.origin[axis] + one / this.scan.mm[axis]), true);
  }

  moveTo(at, centred = true) {
    this.settle(at, centred);
    this.onMove();
  }

  settle(at, centred) {
    this.at = at.map((index, axis) => Math.max(0, Math.min(Math.round(index), this.scan.shape[axis] - 1)));
    if (centred) this.centre = this.at;
    this.draw();
  }

  draw() {
    if (!this.scan) return;
    for (const plane of this.planes) plane.draw(this);
    this.place.textContent = `Slice ${this.at[0] + 1} of ${this.scan.shape[0]} · ×${+this.planes[0].scale?.toFixed(2)}`;
    const [front, down, left] = this.mm.map(Math.round);
    this.element.dataset.mm = [-left, front, -down];
    this.element.dataset.layers = ["map", "outlines"].filter((name) => this[name] && this.view[name]).join(" ");
  }
}
