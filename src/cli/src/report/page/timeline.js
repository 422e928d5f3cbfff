// Draws the data of timeline.rs. Each column of pixels is a stack of what filled its moment, so one rule serves a
// single launch, thousands in a pixel, and merged ones. Times are nanoseconds.

const LEFT = 58;
const AXIS_HEIGHT = 22;
const LANE_GAP = 6;
const SHORTEST_VIEW = 1000;
const CROWDED_PIXELS = 4;
const BLUR_PIXELS = 24;
const WAITING = "--waiting";

function unitOf(time) {
  return [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([size]) => time >= size) ?? [1, "ns"];
}

// With as many digits as tell it from a time that is `step` away.
function spell(time, step = time / 100, [size, name] = unitOf(time)) {
  const digits = time > 0 ? Math.max(0, -Math.floor(Math.log10(Math.max(step, 1) / size) + 1e-9)) : 0;
  return `${(time / size).toFixed(digits)} ${name}`;
}

// The least round number that is at least `least`.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

function during(spans, from, length) {
  return spans.filter(([, , start, extent]) => start < from + length && start + extent >= from);
}

class Timeline {
  constructor(root) {
    const { nanoseconds, tracks, lanes } = JSON.parse(root.dataset.timeline);
    Object.assign(this, { tracks, lanes, end: Math.max(nanoseconds, SHORTEST_VIEW) });
    [this.canvas, this.tip, this.range] = ["canvas", ".tip", "output"].map((part) => root.querySelector(part));
    this.laneHeight = Math.max(20, Math.min(96, Math.floor(200 / lanes.length)));
    this.canvas.style.height = `${lanes.length * (this.laneHeight + LANE_GAP) + AXIS_HEIGHT}px`;
    this.dragStart = null;
    this.listen(root);
    this.show(0, this.end);
  }

  listen(root) {
    for (const button of root.querySelectorAll("[data-zoom]")) {
      button.addEventListener("click", () => this.zoom(Number(button.dataset.zoom)));
    }
    this.canvas.addEventListener("pointerdown", (event) => {
      this.dragStart = event.button === 0 ? event.offsetX : null;
      this.canvas.setPointerCapture(event.pointerId);
    });
    this.canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
      if (this.dragStart === null) this.describe(offsetX, offsetY);
      else this.shade(this.dragStart, offsetX);
    });
    this.canvas.addEventListener("pointerup", ({ offsetX }) => this.endDrag(offsetX));
    this.canvas.addEventListener("pointercancel", () => this.endDrag(this.dragStart));
    this.canvas.addEventListener("pointerleave", () => (this.tip.hidden = true));
    this.canvas.addEventListener("dblclick", () => this.zoom(Infinity));
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  get width() {
    return Math.max(this.canvas.clientWidth - LEFT, 1);
  }

  timeAt(x) {
    return this.from + Math.min(Math.max((x - LEFT) / this.width, 0), 1) * this.length;
  }

  zoom(factor) {
    const length = Math.min(this.length * factor, this.end);
    this.show(this.from + (this.length - length) / 2, length);
  }

  endDrag(x) {
    const [left, right] = [this.dragStart ?? x, x].sort((a, b) => a - b);
    this.dragStart = null;
    const [from, to] = [this.timeAt(left), this.timeAt(right)];
    if (right - left > 3 && to > from) this.show(from, to - from);
    else this.draw();
  }

  show(from, length) {
    this.length = Math.max(length, SHORTEST_VIEW);
    this.from = Math.min(Math.max(from, 0), this.end - this.length);
    const to = this.from + this.length;
    const [first, last] = [this.from, to].map((time) => spell(time, this.length / 100, unitOf(to)));
    this.range.value = `${first} to ${last}`;
    this.tip.hidden = true;
    this.draw();
  }

  // Crowded spans would be noise, so they are widened to blend, within their track's first and last moments.
  spansToShow({ spans }) {
    const inView = during(spans, this.from, this.length);
    if (inView.length * CROWDED_PIXELS < this.width) return inView;
    const least = (BLUR_PIXELS * this.length) / this.width;
    const [firsts, lasts] = [Infinity, 0].map((time) => this.tracks.map(() => time));
    for (const [track, , start, extent] of spans) {
      [firsts[track], lasts[track]] = [Math.min(firsts[track], start), Math.max(lasts[track], start + extent)];
    }
    return spans.map(([track, calls, start, extent, ...times]) => {
      const margin = Math.max(least - extent, 0) / 2;
      const [left, right] = [Math.max(start - margin, firsts[track]), Math.min(start + extent + margin, lasts[track])];
      return [track, calls, left, right - left, ...times];
    });
  }

  // Calls `add(column, track, share)` with each span's share of the columns that it touches. Waiting has no track.
  spread(spans, from, length, columns, add) {
    const scale = columns / length;
    for (const [track, , start, extent, time, waiting] of spans) {
      const [left, size] = [(start - from) * scale, Math.max(extent, 1)];
      const right = left + size * scale;
      for (let column = Math.max(Math.floor(left), 0); column < Math.min(right, columns); column++) {
        const covered = (Math.min(right, column + 1) - Math.max(left, column)) / size;
        add(column, track, covered * (time - waiting));
        if (waiting > 0) add(column, null, covered * waiting);
      }
    }
  }

  draw() {
    const style = getComputedStyle(this.canvas);
    this.colour = (name) => style.getPropertyValue(name);
    this.canvas.width = this.canvas.clientWidth * devicePixelRatio;
    this.canvas.height = this.canvas.clientHeight * devicePixelRatio;
    this.pen = this.canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = `12px ${style.fontFamily}`;
    this.pen.textBaseline = "middle";
    for (const lane of this.lanes) lane.shown = this.spansToShow(lane);
    this.lanes.forEach((lane, index) => this.drawLane(lane, index * (this.laneHeight + LANE_GAP)));
    this.drawAxis(this.canvas.clientHeight - AXIS_HEIGHT);
  }

  drawLane({ rank, shown }, top) {
    const { pen, laneHeight } = this;
    pen.fillStyle = this.colour("--faint");
    pen.fillText(`rank ${rank}`, 0, top + laneHeight / 2, LEFT - 4);
    pen.fillStyle = this.colour("--page");
    pen.fillRect(LEFT, top, this.width, laneHeight);

    const columns = Math.ceil(this.width * devicePixelRatio);
    const colours = [...this.tracks.map(([, colour]) => colour), WAITING];
    const layers = new Map([...new Set(colours)].map((colour) => [colour, new Float32Array(columns)]));
    const totals = new Float32Array(columns);
    this.spread(shown, this.from, this.length, columns, (column, track, share) => {
      layers.get(colours.at(track ?? -1))[column] += share;
      totals[column] += share;
    });
    const bottoms = new Float32Array(columns).fill(top + laneHeight);
    for (const [colour, shares] of layers) {
      pen.fillStyle = this.colour(colour);
      shares.forEach((share, column) => {
        const height = (laneHeight * share) / Math.max(totals[column], 1);
        bottoms[column] -= height;
        if (height > 0) pen.fillRect(LEFT + column / devicePixelRatio, bottoms[column], 1 / devicePixelRatio, height);
      });
    }
  }

  drawAxis(top) {
    const { pen, from, length } = this;
    const step = roundStep((length * 120) / this.width);
    pen.fillStyle = this.colour("--faint");
    for (let tick = Math.ceil(from / step); tick * step < from + length; tick++) {
      const x = Math.round(LEFT + ((tick * step - from) / length) * this.width);
      const label = spell(tick * step, step, unitOf(from + length));
      pen.fillRect(x, top - 4, 1, 16);
      if (x + 4 + pen.measureText(label).width < LEFT + this.width) pen.fillText(label, x + 4, top + 7);
    }
  }

  shade(from, to) {
    this.tip.hidden = true;
    this.draw();
    this.pen.fillStyle = this.colour("--selection");
    this.pen.fillRect(Math.max(from, LEFT), 0, Math.max(to, LEFT) - Math.max(from, LEFT), this.canvas.clientHeight);
  }

  // The launch under the pointer, or else the shares of that pixel's time.
  linesAt(spans, x) {
    const [from, length] = [this.timeAt(x), this.length / this.width];
    const here = during(spans, from, length);
    if (here.length === 1 && here[0][1] === 1) {
      const [track, , , , time, waiting] = here[0];
      return [`${this.tracks[track][0]}: ${spell(time)}`, ...(waiting > 0 ? [`waiting: ${spell(waiting)}`] : [])];
    }
    const shares = new Map();
    this.spread(here, from, length, 1, (_, track, share) => shares.set(track, (shares.get(track) ?? 0) + share));
    const line = ([track, share]) => `${this.tracks[track]?.[0] ?? "waiting"}: ${(100 * share).toFixed(1)}%`;
    return here.length ? [...shares].sort((a, b) => b[1] - a[1]).slice(0, 10).map(line) : ["outside loops"];
  }

  describe(x, y) {
    const { tip, canvas } = this;
    const lane = this.lanes[Math.floor(y / (this.laneHeight + LANE_GAP))];
    tip.hidden = !lane || x < LEFT;
    if (tip.hidden) return;
    const heading = `rank ${lane.rank} at ${spell(this.timeAt(x), this.length / this.width)}`;
    tip.textContent = [heading, ...this.linesAt(lane.shown, x)].join("\n");
    tip.style.left = `${Math.max(0, Math.min(x + 14, canvas.clientWidth - tip.offsetWidth))}px`;
    tip.style.top = `${canvas.offsetTop + y + 16}px`;
  }
}

for (const root of document.querySelectorAll(".timeline")) new Timeline(root);
