// A score opens its pair: the fixed image, the warped one over it, and the landmarks with their errors.
const element = (id) => document.getElementById(id);
let view;

function shape(name, attributes) {
  const made = document.createElementNS(element("marks").namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  return made;
}

function draw() {
  const warp = view.warps[element("method").selectedIndex], [width, height] = view.size;
  element("warped").src = warp.image;
  element("marks").setAttribute("viewBox", `-0.5 -0.5 ${width} ${height}`);
  element("marks").replaceChildren(
    ...view.landmarks.map(([x, y], k) => shape("line", { x1: x, y1: y, x2: x + warp.errors[k][0], y2: y + warp.errors[k][1] })),
    ...view.landmarks.map(([x, y]) => shape("circle", { cx: x, cy: y, r: width / 350 })),
  );
}

function blend() {
  element("warped").style.opacity = element("blend").value;
  element("marks").style.visibility = element("show").checked ? "visible" : "hidden";
}

document.addEventListener("click", (event) => {
  const { scene, method } = event.target.dataset;
  if (scene === undefined) return;
  view = views.find((other) => other.scene === scene);
  element("heading").textContent = `${scene}: ${view.names[1]} onto ${view.names[0]}`;
  element("fixed").src = view.image;
  element("method").replaceChildren(...view.warps.map((warp) => new Option(warp.method, "", false, warp.method === method)));
  draw();
  blend();
  document.querySelector("dialog").showModal();
});
element("method").addEventListener("change", draw);
document.querySelector("dialog form").addEventListener("input", blend);
