// The controls of the 3-D view. Users' text reaches the page only through textContent and text nodes.
const [viewer, layers, blend, tip] = ["viewer", "layers", "blend", "tip"].map((id) => document.getElementById(id));
const canvas = viewer.querySelector("canvas");
const setText = (id, text) => { document.getElementById(id).textContent = text; };
const isOn = (name) => [...layers.querySelectorAll(":checked")].some((box) => box.name === name);
const paneWidth = () => canvas.clientWidth / paneCount(shown.result, isOn);
let shown = null, eye = null, spots = [], frameRequest = 0;

async function show(number) {
  viewer.ariaBusy = "true";
  const view = views[number];
  const graph = await unpack(view.graph), result = view.result === null ? null : await unpack(view.result);
  shown = { graph, result };
  setText("view-title", view.title);
  setText("view-note", [view.note, result?.note, graph.note].filter(Boolean).join(" · "));
  setText("quantity", result?.quantity);
  for (const id of ["scale", "blending"]) document.getElementById(id).hidden = !result?.errors;
  blend.value = 1;

  const atFirst = (layer) => layer.sound || !result?.edges.length || result.edges.includes(layer); // mistakes stand out
  layers.replaceChildren(
    checkbox("truth", graph.label, settings.cameraColour, true),
    ...(result?.errors ? [checkbox("estimate", "estimate", ramp, true)] : []),
    ...(graph.points.length ? [checkbox("points", "scene points", "#777", true)] : []),
    ...[...graph.edges, ...(result?.edges ?? [])].map((layer) =>
      checkbox(layer.name, `${layer.name} (${layer.count.toLocaleString("en")})`, layer.colour, atFirst(layer))),
  );
  look(settings.azimuth, settings.elevation);
}

function checkbox(name, text, background, checked) {
  const label = document.createElement("label"), swatch = document.createElement("i");
  swatch.style.background = background;
  label.append(Object.assign(document.createElement("input"), { type: "checkbox", name, checked }), swatch, text);
  return label;
}

// From this direction, and so that the scene fills a pane.
function look(azimuth, elevation) {
  const seen = shown.graph.outline.map(projection({ azimuth, elevation }));
  const [x, y] = [0, 1].map((axis) => {
    const values = seen.map((spot) => spot[axis]).sort((a, b) => a - b);
    return { middle: (values[0] + values.at(-1)) / 2, extent: Math.max(values.at(-1) - values[0], 0.1) };
  });
  const share = shown.result?.errors && !shown.result.centers ? 0.78 : 0.88; // viewing directions stick out
  const zoom = share * Math.min(paneWidth() / x.extent, canvas.clientHeight / y.extent);
  eye = { azimuth, elevation, zoom, x: -zoom * x.middle, y: -zoom * y.middle };
  repaint();
}

function repaint() {
  viewer.ariaBusy = "true";
  cancelAnimationFrame(frameRequest);
  frameRequest = requestAnimationFrame(() => {
    spots = paint(canvas, { ...shown, eye, blend: Number(blend.value), isOn });
    viewer.ariaBusy = "false";
  });
}

function turn(right, down) {
  eye.azimuth += right;
  eye.elevation = Math.max(-Math.PI / 2, Math.min(Math.PI / 2, eye.elevation + down));
  repaint();
}

function zoomBy(factor, x = 0, y = 0) {
  Object.assign(eye, { zoom: eye.zoom * factor, x: x + (eye.x - x) * factor, y: y + (eye.y - y) * factor });
  repaint();
}

function nameCameraAt(x, y) {
  const distance = (spot) => Math.hypot(spot[0] - x, spot[1] - y);
  const nearest = spots.filter((spot) => distance(spot) < 8).sort((a, b) => distance(a) - distance(b))[0];
  tip.hidden = !nearest;
  if (!nearest) return;
  const error = shown.result?.errors?.[nearest[2]] ?? null;
  const figure = error === null ? "" : `; ${shown.result.quantity}: ${Number((10 ** (error / settings.errorSteps)).toPrecision(2))}`;
  tip.textContent = `camera ${shown.graph.names[nearest[2]]}${figure}`;
  Object.assign(tip.style, { left: `${x + 12}px`, top: `${y + 12}px` });
}

const ramp = `linear-gradient(to right, ${settings.errorColours})`;
document.getElementById("ramp").style.background = ramp;
for (let decade = settings.errorDecades[0]; decade <= settings.errorDecades[1]; decade++) {
  document.getElementById("ticks").append(Object.assign(document.createElement("span"), { textContent: 10 ** decade }));
}

let dragged = null;
canvas.addEventListener("pointerdown", (event) => {
  canvas.setPointerCapture(event.pointerId);
  dragged = event;
  tip.hidden = true;
});
canvas.addEventListener("lostpointercapture", () => { dragged = null; });
canvas.addEventListener("pointerleave", () => { tip.hidden = true; });
canvas.addEventListener("pointermove", (event) => {
  if (!dragged) return nameCameraAt(event.offsetX, event.offsetY);
  const right = event.clientX - dragged.clientX, down = event.clientY - dragged.clientY;
  dragged = event;
  if (!event.shiftKey) return turn(right / 150, down / 150);
  Object.assign(eye, { x: eye.x + right, y: eye.y + down });
  repaint();
});
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoomBy(event.deltaY < 0 ? 1.12 : 1 / 1.12, (event.offsetX % paneWidth()) - paneWidth() / 2, event.offsetY - canvas.clientHeight / 2);
}, { passive: false });
canvas.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: [-0.1, 0], ArrowRight: [0.1, 0], ArrowUp: [0, -0.1], ArrowDown: [0, 0.1] }[event.key];
  if (!step) return;
  event.preventDefault();
  turn(...step);
});
document.getElementById("above").addEventListener("click", () => look(0, Math.PI / 2));
document.getElementById("reset").addEventListener("click", () => look(settings.azimuth, settings.elevation));
viewer.addEventListener("input", repaint);
addEventListener("resize", () => shown && viewer.open && repaint());
