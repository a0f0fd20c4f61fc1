// Vega-Lite cannot fit stacked charts, titles or legends to a screen, so that is done here.
const PIXELS_PER_CHARACTER = 6.1;

function wrap(text, characters) {
  const line = new RegExp(`\\S.{0,${characters - 1}}(?=\\s|$)|\\S+`, "g");
  return [text].flat().join(" ").match(line) ?? [];
}

function resize(spec, width) {
  if (typeof spec.width === "number") spec.width = width;
  const characters = Math.floor(width / PIXELS_PER_CHARACTER);
  if (spec.title?.subtitle) spec.title.subtitle = wrap(spec.title.subtitle, characters);
  if (typeof spec.title?.text === "string") {
    spec.title.text = wrap(spec.title.text, Math.floor(characters * 0.75));
  } else if (spec.title?.text) {
    spec.title.limit = width;
  }
  const colour = spec.encoding?.color;
  if (colour?.legend?.columns && Array.isArray(colour.scale?.domain)) {
    const longest = Math.max(...colour.scale.domain.map((name) => String(name).length));
    colour.legend.columns = Math.max(1, Math.floor(characters / (longest + 4)));
    colour.legend.labelLimit = width - 20;
  }
  for (const part of [...(spec.vconcat ?? []), ...(spec.layer ?? [])]) resize(part, width);
  return spec;
}

async function draw(figure) {
  const source = figure.querySelector("script").textContent;
  const target = figure.firstElementChild;
  const room = (figure.drawnFor = figure.clientWidth);
  const embed = async (spec) => {
    figure.result?.finalize();
    figure.result = await vegaEmbed(target, spec, { renderer: "svg", actions: false });
    return target.querySelector("svg").getBoundingClientRect().width;
  };
  const spec = JSON.parse(source);
  let width = spec.width ?? spec.vconcat?.[0].width;
  let drawn = await embed(spec);
  const resizable = typeof width === "number" && !source.includes('"hconcat"') && !spec.facet;
  let wanted = drawn > room || figure.classList.contains("fills");
  // Margins change with the width, so a second or third try may be needed.
  for (let tries = 0; resizable && wanted && tries < 3; tries++) {
    width = Math.max(140, Math.floor(width + room - drawn - 12));
    drawn = await embed(resize(JSON.parse(source), width));
    wanted = drawn > room;
  }
}

async function drawAll() {
  for (const figure of document.querySelectorAll(".chart")) {
    if (figure.drawnFor !== figure.clientWidth) await draw(figure).catch(console.error);
  }
  document.body.dataset.drawn = "true";
}

let drawing = drawAll();
let resizing;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(() => (drawing = drawing.then(drawAll)), 250);
});
