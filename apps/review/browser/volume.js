// A volume in three linked planes, drawn by NiiVue.

const [AXIAL, CORONAL, SAGITTAL] = [0, 1, 2];
const PLANES = [CORONAL, AXIAL, SAGITTAL];
const RIGHT_HIPPOCAMPUS_MM = [27, 0, 0];
const OPTIONS = {
  crosshairColor: [0.3, 0.75, 1, 0.6],
  crosshairWidth: 0.5,
  crosshairWidthUnit: "mm",
  crosshairGap: 30,
  isOrientationTextVisible: false, // its letters lie level with the hippocampus, and admit no doubt
  sagittalNoseLeft: true,
  dragAndDropEnabled: false,
  mouseEventConfig: { leftButton: { primary: 8 }, rightButton: 0, centerButton: 0 }, // the crosshair alone
  loadingText: "",
  logLevel: "error",
};

export class Volume {
  static async start(parent) {
    const { Niivue } = await import("./niivue.js");
    const element = parent.appendChild(document.createElement("div"));
    const viewer = new Niivue(OPTIONS);
    await viewer.attachToCanvas(element.appendChild(document.createElement("canvas")), false);
    return new Volume(viewer, element);
  }

  constructor(viewer, element) {
    [this.viewer, this.element] = [viewer, element];
    viewer.onLocationChange = ({ mm }) => {
      this.mm = [...mm].slice(0, 3);
      element.parentNode.dataset.mm = this.mm.map(Math.round);
      element.dispatchEvent(new Event("moved", { bubbles: true }));
    };
    element.onpointerup = () => this.apply(this.view);
    // NiiVue has keys of its own, such as V for a view in 3D with no way back.
    for (const kind of ["keydown", "keyup"]) element.addEventListener(kind, (event) => event.stopPropagation(), true);
    this.labels = PLANES.map(() => Object.assign(document.createElement("p"), { className: "sides", innerHTML: "<b></b><b></b>" }));
    new ResizeObserver(() => this.arrange(element.clientWidth > element.clientHeight)).observe(element);
    // Printing resizes the canvas, which clears it, so a copy is printed.
    const copy = Object.assign(element.appendChild(document.createElement("canvas")), { className: "printed" });
    element.append(...this.labels);
    window.addEventListener("beforeprint", () => {
      viewer.drawScene();
      [copy.width, copy.height] = [viewer.canvas.width, viewer.canvas.height];
      if (copy.width) copy.getContext("2d").drawImage(viewer.canvas, 0, 0);
    });
  }

  arrange(wide) {
    const places = wide
      ? [[0, 0, 0.67, 1], [0.67, 0, 0.33, 0.5], [0.67, 0.5, 0.33, 0.5]]
      : [[0, 0, 1, 0.67], [0, 0.67, 0.5, 0.33], [0.5, 0.67, 0.5, 0.33]];
    this.viewer.setCustomLayout(PLANES.map((sliceType, n) => ({ sliceType, position: places[n] })));
    places.forEach((place, n) => {
      const [left, top, width] = place.map((share) => `${100 * share}%`);
      Object.assign(this.labels[n].style, { left, top, width });
    });
  }

  async load(buffer) {
    if (buffer === this.buffer) return;
    [this.buffer, this.viewer.volumes] = [null, []];
    await this.add(buffer, this.range());
    this.buffer = buffer;
  }

  async show(buffer) {
    await this.load(buffer);
    this.sides = buffer.sides;
    for (const one of this.element.parentNode.children) one.classList.toggle("open", one === this.element);
    this.moveTo(RIGHT_HIPPOCAMPUS_MM);
  }

  async showMap(buffer) {
    this.buffer = null; // no longer the scan alone, which a blinded case must be
    this.viewer.volumes.splice(1);
    await this.add(buffer, { opacity: this.view.opacity });
  }

  async add(buffer, options) {
    const url = URL.createObjectURL(new Blob([buffer]));
    await this.viewer.addVolumeFromUrl({ url, name: "image.nii", ...options });
    URL.revokeObjectURL(url);
    this.viewer.mediaUrlMap.clear(); // or every earlier scan stays in memory
  }

  range() {
    const { level, window } = this.view;
    return { cal_min: level - window / 2, cal_max: level + window / 2 };
  }

  apply(view) {
    const { viewer } = this;
    this.view = view;
    const [scan, map] = viewer.volumes;
    if (!scan) return;
    const state = () => String([scan.cal_min, scan.cal_max, map?.opacity]);
    const before = state();
    Object.assign(scan, this.range());
    if (map) map.opacity = view.opacity;
    viewer.opts.isRadiologicalConvention = view.radiological;
    viewer.opts.crosshairWidth = view.crosshair ? OPTIONS.crosshairWidth : 0;
    this.labels.forEach(({ children }, n) => {
      const sides = view.radiological ? this.sides : this.sides && [...this.sides].reverse();
      [children[0].textContent, children[1].textContent] = PLANES[n] === SAGITTAL ? "AP" : (sides ?? ["", ""]);
    });
    // Zooming closes in on the crosshair.
    const [middle, point] = [[0.5, 0.5, 0.5], viewer.scene.crosshairPos].map((at) => viewer.frac2mm(at));
    const pan = [0, 1, 2].map((axis) => (middle[axis] - point[axis]) * Math.max(0, view.zoom - 1));
    viewer.scene.pan2Dxyzmm = [...pan, view.zoom];
    if (state() === before) viewer.drawScene();
    else viewer.updateGLVolume();
  }

  moveTo(mm, tell = true) {
    this.viewer.scene.crosshairPos = this.viewer.mm2frac(mm);
    if (tell) this.viewer.createOnLocationChange();
    this.apply(this.view);
  }

  step(by) {
    this.viewer.moveCrosshairInVox(0, by, 0);
  }
}
