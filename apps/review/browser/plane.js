// One plane of a scan, with its map and its outlines, on a canvas that needs no WebGL.

// A scan's axes run to the front, downwards, and to the patient's left.
export const PLANES = {
  coronal: { through: 0, down: 1, across: 2 },
  axial: { through: 1, down: 0, across: 2 },
  sagittal: { through: 2, down: 1, across: 0 },
};
const CROSSHAIR_GAP_MM = 15; // keeps the lines off the hippocampus
const HALF = 127.5;

export class Plane {
  constructor(parent, name) {
    Object.assign(this, PLANES[name]);
    this.element = parent.appendChild(Object.assign(document.createElement("div"), { className: name }));
    this.element.innerHTML = `<canvas role="img" aria-label="The ${name} slice"></canvas><b></b><b></b>`;
    [this.canvas, ...this.marks] = this.element.children;
  }

  // `at` and `centre` are voxel indices: of the crosshair, and of what zooming closes in on.
  draw({ scan, map, outlines, view, at, centre }) {
    const { canvas, across, down } = this;
    const sides = view.radiological ? scan.sides : [...scan.sides].reverse();
    this.marks.forEach((mark, n) => (mark.textContent = (across ? sides : "AP")[n]));
    canvas.width = this.element.clientWidth * devicePixelRatio;
    canvas.height = this.element.clientHeight * devicePixelRatio;
    if (!canvas.width) return;
    const fit = Math.min(...[[canvas.width, across], [canvas.height, down]].map(([pixels, axis]) => pixels / scan.shape[axis] / scan.mm[axis]));
    this.scale = (scan.planes || fit < 1 ? fit : Math.floor(fit)) * view.zoom; // pictures by whole pixels
    const flips = [-1, 1, view.radiological ? 1 : -1];
    const pull = Math.max(0, 1 - 1 / view.zoom);
    const middle = (axis) => (1 - pull) * (scan.shape[axis] / 2) + pull * (centre[axis] + 0.5);
    this.toCanvas = new DOMMatrix()
      .translate(canvas.width / 2, canvas.height / 2)
      .scale(...[across, down].map((axis) => flips[axis] * scan.mm[axis] * this.scale))
      .translate(-middle(across), -middle(down));

    const context = canvas.getContext("2d");
    const cut = (layers, layer = 0) => this.cut(layers.voxels, scan.shape, layer, at[this.through]);
    const greys = Array.from({ length: 256 }, (_, value) => 255 * (0.5 + (value - view.level) / view.window));
    this.paint(context, cut(scan), greys.map((grey) => [grey, grey, grey, 255]), 1);
    if (map && view.map) this.paint(context, cut(map), map.colours, view.opacity);
    if (view.outlines) outlines?.colours.forEach((colour, layer) => this.stroke(context, contour(cut(outlines, layer)), colour));
    if (scan.planes && view.crosshair) this.stroke(context, this.crosshair(scan, at), "#4dbfff99");
  }

  cut(voxels, shape, layer, index) {
    const strides = [shape[1] * shape[2], shape[2], 1];
    const first = layer * shape[0] * strides[0] + Math.round(index) * strides[this.through];
    const [width, height] = [shape[this.across], shape[this.down]];
    const values = new Uint8Array(width * height);
    for (let y = 0; y < height; y++) {
      for (let x = 0; x < width; x++) values[y * width + x] = voxels[first + y * strides[this.down] + x * strides[this.across]];
    }
    return { values, width, height };
  }

  paint(context, { values, width, height }, colours, opacity) {
    const image = new ImageData(width, height);
    const table = new Uint32Array(Uint8ClampedArray.from(colours.flat()).buffer);
    const pixels = new Uint32Array(image.data.buffer);
    for (let n = 0; n < pixels.length; n++) pixels[n] = table[values[n]];
    const source = new OffscreenCanvas(width, height);
    source.getContext("2d").putImageData(image, 0, 0);
    context.save();
    Object.assign(context, { globalAlpha: opacity, imageSmoothingQuality: "high" }).setTransform(this.toCanvas);
    context.drawImage(source, 0, 0);
    context.restore();
  }

  stroke(context, path, colour) {
    const onCanvas = new Path2D();
    onCanvas.addPath(path, this.toCanvas.translate(0.5, 0.5));
    Object.assign(context, { strokeStyle: colour, lineWidth: 1.5 * devicePixelRatio, lineCap: "round" }).stroke(onCanvas);
  }

  crosshair({ mm, shape }, at) {
    const [x, y] = [at[this.across], at[this.down]];
    const [dx, dy] = [this.across, this.down].map((axis) => CROSSHAIR_GAP_MM / mm[axis]);
    return new Path2D(`M0 ${y}H${x - dx}M${x + dx} ${y}H${shape[this.across]}M${x} 0V${y - dy}M${x} ${y + dy}V${shape[this.down]}`);
  }

  // The voxel under the pointer, in the slice that holds `at`.
  pointedAt({ offsetX, offsetY }, at) {
    const { x, y } = this.toCanvas.inverse().transformPoint({ x: offsetX * devicePixelRatio, y: offsetY * devicePixelRatio });
    return Object.assign([...at], { [this.across]: Math.floor(x), [this.down]: Math.floor(y) });
  }
}

// The line on which a probability, stored as a byte, crosses one half: marching squares.
function contour({ values, width, height }) {
  const path = new Path2D();
  const corners = [[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]];
  for (let y = 0; y < height - 1; y++) {
    for (let x = 0; x < width - 1; x++) {
      const first = y * width + x;
      if (!(values[first] | values[first + 1] | values[first + width] | values[first + width + 1])) continue;
      let crossings = 0;
      for (let n = 0; n < 4; n++) {
        const [[ax, ay], [bx, by]] = [corners[n], corners[n + 1]];
        const [a, b] = [values[(y + ay) * width + x + ax], values[(y + by) * width + x + bx]];
        if (a > HALF === b > HALF) continue;
        const along = (HALF - a) / (b - a);
        path[crossings++ % 2 ? "lineTo" : "moveTo"](x + ax + along * (bx - ax), y + ay + along * (by - ay));
      }
    }
  }
  return path;
}
