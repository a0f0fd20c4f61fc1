// Draws every chart of the page, and adds what Vega lacks on phones and on paper.
const ERRORS_ONLY = 1, EDGE = 4, FROM_POINTER = 12;
// Vega zooms by 1.001 to the power of a wheel's turn.
const TURNS_PER_FACTOR = 1 / Math.log(1.001);
const darkness = matchMedia("screen and (prefers-color-scheme: dark)");
const figures = [...document.querySelectorAll(".chart")];
const background = () => (darkness.matches ? "#16191f" : "white");

// Beside the pointer, and wholly on the screen.
function keepOnScreen(event) {
  const tip = document.querySelector("#vg-tooltip-element.visible");
  if (!tip) return;
  const place = (at, size, room) => {
    const beside = at + FROM_POINTER + size + EDGE <= room ? at + FROM_POINTER : at - FROM_POINTER - size;
    return `${Math.max(EDGE, Math.min(beside, room - size - EDGE))}px`;
  };
  const { clientWidth, clientHeight } = document.documentElement;
  tip.style.left = place(event.clientX, tip.offsetWidth, clientWidth);
  tip.style.top = place(event.clientY, tip.offsetHeight, clientHeight);
}

// A tap shows values as a hover does, until the next tap.
function showOnTap({ target, clientX, clientY }) {
  target.dispatchEvent(new PointerEvent("pointermove", { clientX, clientY, bubbles: true }));
}

function zoomOnPinch(figure) {
  let before;
  const apart = ([a, b]) => b && Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
  const pinch = (event) => {
    const [a, b] = event.touches, now = apart(event.touches);
    if (!before || !now) return;
    event.preventDefault();
    const clientX = (a.clientX + b.clientX) / 2, clientY = (a.clientY + b.clientY) / 2;
    const deltaY = TURNS_PER_FACTOR * Math.log(before / now);
    const wheel = new WheelEvent("wheel", { clientX, clientY, deltaY, ctrlKey: true, bubbles: true, cancelable: true });
    document.elementFromPoint(clientX, clientY)?.dispatchEvent(wheel);
    before = now;
  };
  const end = () => (before = undefined);
  figure.addEventListener("touchstart", ({ touches }) => {
    before = apart(touches);
    // A touch stays with the mark that it began on, even once a zoom has taken that off the page.
    for (const { target } of touches) {
      target.addEventListener("touchmove", pinch, { passive: false });
      target.addEventListener("touchend", end);
    }
  }, { passive: true });
  // Else Vega would pan by each finger in turn.
  figure.addEventListener("pointermove", (event) => before && event.stopPropagation(), true);
}

// As the last entry, an added model takes the next free colour.
function addToLegends(view, entry) {
  for (const colour of [view.encoding?.stroke, view.encoding?.fill]) {
    if (colour?.field === "model") colour.scale?.domain?.push(entry);
  }
  for (const part of view.layer ?? view.vconcat ?? view.hconcat ?? []) addToLegends(part, entry);
}

async function embed(figure, { spec }) {
  const { explorer, target } = figure;
  spec = structuredClone(spec);
  if (explorer) {
    const loaded = await explorer.load();
    explorer.reflect(loaded);
    for (const [name, value] of loaded.signals) spec.params.find((param) => param.name === name).value = value;
    Object.assign(spec.datasets, Object.fromEntries(loaded.datasets));
    const added = explorer.others.find(({ model }) => model === explorer.chosen.also);
    if (added) addToLegends(spec, added.entry);
  }
  figure.ownBackground = spec.background ?? spec.config.background;
  spec.background = figure.ownBackground ?? background();
  figure.result?.finalize();
  // Vega warns of every layer that is empty, as that of the pointer's line is until it is needed.
  figure.result = await vegaEmbed(target, spec, { renderer: "svg", actions: false, logLevel: ERRORS_ONLY });
  explorer?.attach(figure.result.view);
}

async function draw(figure, number) {
  const settings = JSON.parse(figure.querySelector("script").textContent);
  figure.target = figure.firstElementChild;
  if (settings.archives.length && !window.DecompressionStream) {
    figure.target.append(element("p", { className: "note" }, "This browser is too old to unpack the chart's data. Open the page in one from 2023 or later."));
    return;
  }
  if (settings.archives.length) {
    const archives = await Promise.all(settings.archives.map(Archive.open));
    const details = figure.parentElement.querySelector(".follows");
    const explorer = (figure.explorer = new Explorer(archives, number, details, () => embed(figure, settings)));
    figure.target.before(explorer.controls, explorer.found, explorer.status);
  }
  await embed(figure, settings);
  // A browser that goes back would restore these, and not what they have drawn.
  for (const input of figure.querySelectorAll(".vega-bind :is(select, input)")) input.autocomplete = "off";
  figure.addEventListener("pointermove", keepOnScreen);
  figure.addEventListener("click", showOnTap);
  zoomOnPinch(figure);
}

async function drawAll() {
  for (const [number, figure] of figures.entries()) await draw(figure, number).catch(console.error);
  document.body.dataset.drawn = "true";
}

function recolour(colour) {
  for (const figure of figures) figure.result?.view.background(figure.ownBackground ?? colour).run();
}

const drawing = drawAll();
darkness.addEventListener("change", () => recolour(background()));
addEventListener("beforeprint", () => recolour("white"));
addEventListener("afterprint", () => recolour(background()));

// A link such as <a data-series="north"> opens that series in the explorer.
for (const link of document.querySelectorAll("a[data-series]")) {
  link.addEventListener("click", async () => {
    await drawing;
    figures.find((figure) => figure.explorer)?.explorer.show(link.dataset.series);
  });
}
