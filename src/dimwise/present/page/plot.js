const MARGIN = { left: 58, right: 6, top: 8, bottom: 18 };

/** Live bytes at each step. Where several steps share a pixel, it shows their greatest. */
class Plot {
  constructor(select) {
    this.canvas = byId("plot").firstElementChild;
    this.live = this.marked = [];
    this.canvas.onmousemove = (event) => this.hover(event.offsetX);
    this.canvas.onmouseleave = () => (byId("tip").hidden = true);
    this.canvas.onclick = (event) => this.live.length && select(this.model.siteAt(this.picked(event.offsetX)));
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.draw();
  }

  show(model) {
    const { steps, sizes, kinds, births, deaths } = model.costs;
    const bytes = sizes.map((node) => model.at(node));
    this.model = model;
    this.live = [];
    if (!bytes.includes(null) && !model.broken.length) {
      const changes = new Array(steps.length + 1).fill(0n);
      for (let buffer = 0; buffer < kinds.length; buffer++) {
        changes[births[buffer]] += bytes[kinds[buffer]];
        changes[deaths[buffer] + 1] -= bytes[kinds[buffer]];
      }
      let total = 0n;
      this.live = steps.map((_, step) => Number((total += changes[step])));
    }
    this.peak = this.highest(0, this.live.length);
    this.draw();
  }

  /** Of these steps, the one with the most bytes gets a line. */
  mark(steps) {
    this.marked = steps;
    this.draw();
  }

  highest(from, to) {
    let best = from;
    for (let step = from; step < to; step++) if (this.live[step] > this.live[best]) best = step;
    return best;
  }

  get width() {
    return Math.max(1, this.canvas.clientWidth - MARGIN.left - MARGIN.right);
  }

  stepAt(x) {
    const column = Math.min(Math.max(x - MARGIN.left, 0), this.width - 1);
    const perColumn = this.live.length / this.width;
    return this.highest(Math.floor(column * perColumn), Math.floor((column + 1) * perColumn));
  }

  xOf(step) {
    return MARGIN.left + ((step + 0.5) / this.live.length) * this.width;
  }

  /** The peak may be one pixel wide, so all of its dot counts. */
  picked(x) {
    return Math.abs(x - this.xOf(this.peak)) <= 6 ? this.peak : this.stepAt(x);
  }

  get markedStep() {
    return this.marked.reduce((best, step) => (this.live[step] > this.live[best] ? step : best), this.marked[0]);
  }

  hover(x) {
    const tip = byId("tip");
    tip.hidden = !this.live.length;
    if (tip.hidden) return;
    const step = this.picked(x);
    tip.textContent = `${bytesText(this.live[step])} at ${this.model.ops[this.model.costs.steps[step]]?.name ?? "the start"}`;
    tip.style.left = `${Math.max(0, Math.min(x + 10, this.canvas.clientWidth - tip.offsetWidth))}px`;
  }

  draw() {
    const { canvas, live, width } = this;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    if (!live.length || !Number.isFinite(live[this.peak])) return;
    const pen = canvas.getContext("2d");
    const style = getComputedStyle(canvas);
    const colour = (name) => (pen.fillStyle = style.getPropertyValue(`--${name}`));
    const floor = canvas.clientHeight - MARGIN.bottom;
    const tick = 2 ** Math.ceil(Math.log2(Math.max(live[this.peak], 4) / 5));
    const top = Math.max(live[this.peak] * 1.08, 4);
    const y = (bytes) => floor - (bytes / top) * (floor - MARGIN.top);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${style.fontFamily}`;
    pen.textBaseline = "middle";
    pen.textAlign = "right";
    for (let bytes = 0; bytes <= top; bytes += tick) {
      colour("line");
      pen.fillRect(MARGIN.left, Math.round(y(bytes)), width, 1);
      colour("faint");
      pen.fillText(bytesText(bytes), MARGIN.left - 6, y(bytes));
    }
    pen.fillText(`${exactText(live.length)} steps`, MARGIN.left + width, floor + 11);
    pen.textAlign = "left";
    pen.fillText("grey: the arguments", MARGIN.left, floor + 11);
    pen.beginPath();
    pen.moveTo(MARGIN.left, floor);
    for (let column = MARGIN.left; column < MARGIN.left + width; column++) {
      const height = y(live[this.stepAt(column)]);
      pen.lineTo(column, height);
      pen.lineTo(column + 1, height);
    }
    pen.lineTo(MARGIN.left + width, floor);
    colour("fill");
    pen.fill();
    colour("base");
    pen.fillRect(MARGIN.left, y(live[0]), width, floor - y(live[0]));
    colour("ink");
    if (this.marked.length) pen.fillRect(Math.round(this.xOf(this.markedStep)), MARGIN.top, 1, floor - MARGIN.top);
    colour("accent");
    pen.beginPath();
    pen.arc(this.xOf(this.peak), y(live[this.peak]), 3.5, 0, 2 * Math.PI);
    pen.fill();
  }
}
