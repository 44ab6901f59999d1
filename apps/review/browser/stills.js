// Slices as plain pictures, which any browser can show.

export class Stills {
  constructor(element) {
    element.innerHTML = '<img alt="The slice"><img alt=""><b></b><b></b><small></small>';
    [this.slice, this.map, this.left, this.right, this.place] = element.children;
    this.element = element;
    element.onwheel = (event) => (event.preventDefault(), this.step(-Math.sign(event.deltaY)));
    element.onclick = (event) => this.centreOn(event);
    new ResizeObserver(() => this.draw()).observe(element);
  }

  async show(scan) {
    Object.assign(this, { scan, maps: null, index: scan.start, centre: scan.centre });
    this.draw();
    await this.slice.decode().catch(() => {}); // it fails if the reviewer scrolls meanwhile
  }

  showMap({ slices }) {
    this.maps = slices;
    this.draw();
  }

  apply(view) {
    this.view = view;
    this.draw();
  }

  step(by) {
    this.index = Math.max(0, Math.min(this.index + by, this.scan.slices.length - 1));
    this.draw();
  }

  centreOn({ clientX, clientY }) {
    const box = this.slice.getBoundingClientRect();
    const across = (clientX - box.left) / box.width;
    this.centre = [this.view.radiological ? across : 1 - across, (clientY - box.top) / box.height];
    this.draw();
  }

  draw() {
    const { scan, view, index, element } = this;
    if (!scan) return;
    const [width, height] = scan.size;
    const fit = Math.min(element.clientWidth / width, element.clientHeight / height);
    const scale = (fit >= 1 ? Math.floor(fit) : fit) * view.zoom;
    const [x, y] = this.centre.map((at) => (0.5 - at) * 100 * Math.max(0, 1 - 1 / view.zoom));
    const flip = view.radiological ? 1 : -1;
    for (const image of [this.slice, this.map]) {
      [image.width, image.height] = [width, height];
      image.style.transform = `scale(${flip * scale}, ${scale}) translate(${x}%, ${y}%)`;
    }
    this.slice.src = scan.slices[index];
    this.slice.style.filter = `brightness(${127.5 / view.level}) contrast(${(2 * view.level) / view.window})`;
    this.map.hidden = !this.maps;
    if (this.maps) this.map.src = this.maps[index];
    this.map.style.opacity = view.opacity;
    [this.left.textContent, this.right.textContent] = flip > 0 ? scan.sides : [...scan.sides].reverse();
    this.place.textContent = `Slice ${index + 1} of ${scan.slices.length} · ×${+scale.toFixed(2)}`;
  }
}
