(async () => {
  const data = JSON.parse(document.getElementById("explorer-data").textContent);
  const root = document.getElementById("explorer");
  const part = (name) => root.querySelector(`[data-part="${name}"]`);
  const [count, height, width, channels] = data.shape;
  const ORANGE = "213 94 0", BLUE = "0 114 178";

  async function unpack(text) {
    const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    const codes = new Uint8Array(await new Response(stream).arrayBuffer());
    return Float32Array.from(codes, (code) => (code === data.missing ? NaN : code / data.levels));
  }
  for (const name in data.tiles) data.tiles[name] = await unpack(data.tiles[name]);
  for (const statistic of Object.values(data.statistics)) {
    statistic.values = await unpack(statistic.values);
    statistic.bowTies = await unpack(statistic.bowTies);
  }

  function paint(canvas, columns, rows, brightness) {
    Object.assign(canvas, { width: columns, height: rows });
    const image = new ImageData(columns, rows);
    image.data.forEach((_, index) => {
      const pixel = index >> 2, channel = index & 3;
      const value = brightness(pixel % columns, Math.floor(pixel / columns), Math.min(channel, 2));
      image.data[index] = channel < 3 ? 255 * value : Number.isNaN(value) ? 0 : 255;
    });
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
  }

  const paintTile = (canvas, kind, component) =>
    paint(canvas, width, height, (x, y, channel) =>
      data.tiles[kind][((component * height + y) * width + x) * channels + (channel % channels)]);

  const paintBowTie = (canvas, statistic, index) =>
    paint(canvas, data.bins, data.bins, (x, y) =>
      statistic.bowTies[(index * data.bins + x) * data.bins + data.bins - 1 - y]);

  const number = (value, digits = 2) => (value === null ? "none" : value.toFixed(digits));
  const choice = (name) => root.querySelector(`[name="${name}"]:checked`).value;

  const columns = Math.ceil(Math.sqrt(count));
  const mosaic = part("mosaic");
  mosaic.style.setProperty("--columns", columns);
  const tiles = Array.from({ length: count }, (_, component) => {
    const button = Object.assign(document.createElement("button"), { type: "button" });
    button.append(paintTile(document.createElement("canvas"), "feature", component));
    button.addEventListener("click", () => show(component));
    return mosaic.appendChild(button);
  });

  let active = 0;
  function show(component = active) {
    active = component;
    const name = choice("statistic"), statistic = data.statistics[name];
    const source = choice("source"), [low, high] = statistic.range;
    const natural = (scaled) => (name === "variance" ? 2 ** scaled : scaled ** 2);
    const row = ((source === "predicted") * count + active) * count;

    tiles.forEach((tile, other) => {
      const scaled = low + (high - low) * statistic.values[row + other];
      const strength = Math.min(1, Math.abs(scaled) / statistic.strongest) || 0;
      const shown = name === "mean" ? strength ** 2 : strength;
      tile.style.setProperty("--tint", `rgb(${scaled < 0 ? BLUE : ORANGE} / ${shown})`);
      const value = Number.isNaN(scaled) ? "" : `, ${source} ${name} ${natural(scaled).toPrecision(2)}`;
      tile.title = tile.ariaLabel = `Feature ${other}${value}`;
      tile.ariaPressed = other === active;
      tile.tabIndex = other === active ? 0 : -1;
    });
    const strongest = natural(statistic.strongest).toPrecision(2);
    part("legend").textContent = name === "variance"
      ? `Orange raises the variance, fully at ${strongest}. Blue lowers it below 1.`
      : `Orange shifts the mean, fully at ±${strongest}.`;

    const feature = (column) => data.features[column][active];
    part("title").textContent = `Feature ${active}`;
    for (const kind in data.tiles) paintTile(part(kind), kind, active);
    part("facts").textContent =
      `Active in ${feature("set_size").toLocaleString("en")} patches. Gabor R² ${number(feature("r2"))}, ` +
      `at (${number(feature("x"), 1)}, ${number(feature("y"), 1)}), ` +
      `${number((feature("orientation") * 180) / Math.PI, 0)}°, ${number(feature("frequency"))} cycles ` +
      `per pixel, σ ${number(feature("width"), 1)} across and ${number(feature("length"), 1)} along.`;

    part("partners").hidden = !feature("set_size");
    [...part("partners").querySelectorAll("li")].forEach((item, rank, items) => {
      const partner = statistic.partners[active][rank];
      const [observed, predicted] = statistic.partnerValues.map((values) => values[active][rank]);
      const [tile, bowTie] = item.querySelectorAll("canvas"), button = item.querySelector("button");
      paintTile(tile, "feature", partner);
      paintBowTie(bowTie, statistic, active * items.length + rank);
      bowTie.ariaLabel = `Histogram of feature ${partner} given feature ${active}`;
      button.ariaLabel = `Go to feature ${partner}`;
      button.onclick = () => show(partner);
      item.querySelector("p").textContent =
        `Feature ${partner}: ${name} ${number(observed)}, predicted ${number(predicted)}`;
    });
  }

  mosaic.addEventListener("keydown", (event) => {
    const target = {
      ArrowLeft: active - 1, ArrowRight: active + 1, ArrowUp: active - columns,
      ArrowDown: active + columns, Home: 0, End: count - 1,
    }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    if (!tiles[target]) return;
    show(target);
    tiles[target].focus();
  });
  root.addEventListener("change", () => show());
  show(Math.floor(count / 2));
  root.hidden = false;
})();
