// Painting a graph and a result on a canvas. Coordinates are flat arrays of x, y, z, with the scene's radius as `steps`.
const { settings, packs, views } = JSON.parse(document.getElementById("data").textContent);

const rows = (flat, unit) => Array.from({ length: flat.length / 3 }, (_, k) => flat.slice(3 * k, 3 * k + 3).map((v) => v / unit));
const along = (from, direction, length) => from.map((v, k) => v + length * direction[k]);
const between = (a, b, share) => a.map((v, k) => v + share * (b[k] - v));

async function unpack(number) {
  const bytes = Uint8Array.from(atob(packs[number]), (character) => character.charCodeAt(0));
  const pack = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  for (const name of ["centers", "points", "grid", "outline"]) pack[name] &&= rows(pack[name], settings.steps);
  pack.forward &&= rows(pack.forward, settings.forwardSteps);
  return pack;
}

// From a place in the scene to one on the screen, in radii from its middle; null behind the eye.
function projection({ azimuth, elevation }) {
  const ca = Math.cos(azimuth), sa = Math.sin(azimuth), ce = Math.cos(elevation), se = Math.sin(elevation);
  return ([x, y, z]) => {
    const away = sa * x + ca * y, depth = 1 + (ce * away - se * z) / settings.eyeDistance;
    return depth > 0.02 ? [(ca * x - sa * y) / depth, -(ce * z + se * away) / depth] : null;
  };
}

function errorColour(error) {
  const [low, high] = settings.errorDecades, colours = settings.errorColours;
  const place = Math.floor(((error / settings.errorSteps - low) / (high - low)) * colours.length);
  return colours[Math.max(0, Math.min(colours.length - 1, place))];
}

// Side by side, the truth with its edges and the estimate tied to it. Either alone has the edges and the whole canvas.
const paneCount = (result, isOn) => (result?.errors && isOn("truth") && isOn("estimate") ? 2 : 1);

// Returns where on the canvas each camera was painted, as [x, y, its number].
function paint(canvas, state) {
  const { graph, result, blend, isOn } = state, context = canvas.getContext("2d");
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  context.scale(devicePixelRatio, devicePixelRatio);
  const estimated = result?.errors && isOn("estimate") && graph.centers.map((truth, k) =>
    result.errors[k] === null ? null : result.centers ? between(truth, result.centers[k], blend) : truth);
  const panes = paneCount(result, isOn), width = canvas.clientWidth / panes, spots = [];
  for (let k = 0; k < panes; k++) {
    context.save();
    context.beginPath();
    context.rect(k * width, 0, width, canvas.clientHeight);
    context.clip();
    const brush = new Brush(context, state, [(k + 0.5) * width, canvas.clientHeight / 2]);
    const ofEstimate = estimated && k === panes - 1;
    brush.grid();
    if (k === 0) brush.surroundings(ofEstimate ? estimated : graph.centers);
    if (isOn("truth")) brush.truth(ofEstimate ? settings.truePlaceColour : settings.cameraColour);
    if (ofEstimate) brush.estimate(estimated);
    if (panes > 1) brush.caption(k ? (result.centers ? "estimate" : "estimated viewing directions") : "truth");
    spots.push(...brush.spots.filter(([x]) => Math.floor(x / width) === k));
    context.restore();
  }
  return spots;
}

class Brush {
  constructor(context, state, middle) {
    Object.assign(this, state, { context, middle, project: projection(state.eye), spots: [] });
    const count = this.graph.drawn.length;
    this.size = Math.max(1.2, Math.min(3.5, 50 / Math.sqrt(count)));
    this.whisker = this.result?.errors && !this.result.centers ? 0.16 : count > 1500 ? 0 : 0.045;
  }

  grid() {
    this.pen("#e2e2e2", 1, 1);
    for (let k = 0; k < this.graph.grid.length; k += 2) this.line(this.graph.grid[k], this.graph.grid[k + 1]);
  }

  surroundings(centers) {
    this.pen("#777", 0.55, 1);
    for (const point of this.isOn("points") ? this.graph.points : []) {
      const spot = this.screen(point);
      if (spot) this.context.fillRect(...spot, 1.5, 1.5);
    }
    for (const layer of [...this.graph.edges, ...(this.result?.edges ?? [])].filter(({ name }) => this.isOn(name))) {
      this.pen(layer.colour, layer.sound ? 0.5 : Math.max(0.1, Math.min(0.85, 8 / Math.sqrt(layer.first.length + 1))), 0.8);
      layer.first.forEach((i, k) => {
        const from = centers[i], to = centers[i + layer.onwards[k]];
        if (from && to) this.line(from, to, layer.arched);
      });
    }
  }

  truth(colour) {
    this.pen(colour, 1, 1);
    for (const k of this.graph.drawn) this.camera(k, this.graph.centers[k], this.graph.forward[k]);
  }

  estimate(places) {
    const { graph, result } = this, posed = graph.drawn.filter((k) => places[k]);
    for (const k of this.isOn("truth") && result.centers ? posed : []) {
      this.pen(errorColour(result.errors[k]), 0.45, 0.8);
      this.line(graph.centers[k], places[k]);
    }
    for (const k of posed) {
      this.pen(errorColour(result.errors[k]), 1, 1.5);
      this.camera(k, places[k], result.forward && between(graph.forward[k], result.forward[k], this.blend));
    }
  }

  caption(text) {
    this.pen("#222", 1, 1);
    Object.assign(this.context, { font: "15px system-ui, sans-serif", textAlign: "center" }).fillText(text, this.middle[0], 18);
  }

  camera(number, place, forward) {
    const spot = this.screen(place);
    if (!spot) return;
    if (forward && this.whisker) this.line(place, along(place, forward, this.whisker));
    this.context.beginPath();
    this.context.arc(...spot, this.size, 0, 2 * Math.PI);
    this.context.fill();
    this.spots.push([...spot, number]);
  }

  line(from, to, arched) {
    const a = this.screen(from), b = this.screen(to);
    if (!a || !b) return;
    const lift = arched && 2 * settings.archHeight * Math.hypot(...along(to, from, -1));
    const bend = arched && this.screen(along(between(from, to, 0.5), [0, 0, 1], lift));
    this.context.beginPath();
    this.context.moveTo(...a);
    if (bend) this.context.quadraticCurveTo(...bend, ...b);
    else this.context.lineTo(...b);
    this.context.stroke();
  }

  pen(colour, globalAlpha, lineWidth) {
    Object.assign(this.context, { strokeStyle: colour, fillStyle: colour, globalAlpha, lineWidth });
  }

  screen(place) {
    const seen = this.project(place), { x, y, zoom } = this.eye;
    return seen && [this.middle[0] + x + zoom * seen[0], this.middle[1] + y + zoom * seen[1]];
  }
}
