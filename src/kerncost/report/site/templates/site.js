// Draws the charts, saves them, and switches the theme. The pages can be read without it.
(() => {
  "use strict";
  const root = document.documentElement;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  // By figure, the promise of its Vega view.
  const views = new Map();
  const PNG_SCALE = 2;
  root.classList.add("has-script");

  // Stores the theme if one is given, and returns the stored one. A browser may refuse storage to a file.
  function storedTheme(theme) {
    try {
      if (theme) localStorage.setItem("kerncost-theme", theme);
      return localStorage.getItem("kerncost-theme");
    } catch {
      return null;
    }
  }
  if (storedTheme()) root.dataset.theme = storedTheme();

  const themeColour = (name) => getComputedStyle(root).getPropertyValue(name).trim();
  // A chart that is saved is for paper, whatever the theme.
  const LIGHT = {{ light | tojson }};
  const lightColour = (name) => LIGHT[name.slice(2)];

  // Returns a specification with colours in place of CSS variables, which a canvas cannot read.
  function withColours(part, colour) {
    if (typeof part === "string") return part.startsWith("var(--") ? colour(part.slice(4, -1)) : part;
    if (Array.isArray(part)) return part.map((item) => withColours(item, colour));
    if (!part || typeof part !== "object") return part;
    const isData = (key) => ["data", "datasets", "params"].includes(key);
    const entries = Object.entries(part).map(([key, value]) => [key, isData(key) ? value : withColours(value, colour)]);
    return Object.fromEntries(entries);
  }

  const specOf = (figure, colour) => withColours(JSON.parse(figure.querySelector("script").textContent), colour);

  // Draws a specification into an element, with the zoom and the scale that the reader has chosen.
  async function embed(figure, place, spec, renderer) {
    const old = await views.get(figure);
    const mode = spec.marks ? "vega" : "vega-lite";
    const { view } = await vegaEmbed(place, spec, { mode, actions: false, renderer, defaultStyle: false });
    if (old && figure.dataset.zoom) {
      await view.signal("relative", old.signal("relative")).signal("zoom_place", old.scale("x").domain()).runAsync();
    }
    return view;
  }

  // Draws a figure's chart, in place of any earlier drawing.
  function draw(figure) {
    const spec = specOf(figure, themeColour);
    const old = views.get(figure);
    if (figure.dataset.zoom) spec.width = Math.max(figure.clientWidth - 100, 240);
    // A history can have too many points for elements of their own.
    const drawn = embed(figure, figure.querySelector(".plot"), spec, figure.dataset.zoom ? "canvas" : "svg");
    views.set(figure, drawn);
    return drawn.then(async (view) => {
      (await old)?.finalize();
      figure.view = view;
      figure.classList.add("drawn");
    });
  }

  // Zooms or pans a history. `how` is in, out, left, right or all.
  async function move(figure, how) {
    const view = await views.get(figure);
    const [first, last] = figure.dataset.zoom.split(",").map(Number);
    const [from, to] = view.scale("x").domain();
    const factor = { in: 0.5, out: 2, all: Infinity }[how] ?? 1;
    const width = Math.min(Math.max((to - from) * factor, 2), last - first);
    const middle = (from + to) / 2 + ({ left: -0.5, right: 0.5 }[how] ?? 0) * width;
    const start = Math.min(Math.max(middle - width / 2, first), last - width);
    await view.signal("zoom_place", [start, start + width]).runAsync();
  }

  // Returns a figure as the text of an SVG file that needs neither the page nor its style sheet.
  async function svgOf(figure) {
    if (!figure.classList.contains("live")) {
      const text = new XMLSerializer().serializeToString(figure.querySelector(".plot svg"));
      return text.replace(/="var\((--[\w-]+)\)"/g, (_, name) => `="${lightColour(name)}"`);
    }
    const spec = { ...specOf(figure, lightColour), title: figure.querySelector("h3").textContent };
    for (const layer of (spec.layer ?? []).flatMap((part) => part.layer ?? part)) delete layer.encoding.href;
    const view = await embed(figure, document.createElement("div"), spec, "svg");
    const text = await view.toSVG();
    view.finalize();
    return text;
  }

  // Offers a figure for download. `kind` is svg or png.
  async function save(figure, kind) {
    let blob = new Blob([await svgOf(figure)], { type: "image/svg+xml" });
    if (kind === "png") {
      const image = Object.assign(new Image(), { src: URL.createObjectURL(blob) });
      await image.decode();
      const size = { width: image.width * PNG_SCALE, height: image.height * PNG_SCALE };
      const canvas = Object.assign(document.createElement("canvas"), size);
      canvas.getContext("2d").drawImage(image, 0, 0, size.width, size.height);
      blob = await new Promise((resolve) => canvas.toBlob(resolve));
    }
    const link = { href: URL.createObjectURL(blob), download: `${figure.dataset.name}.${kind}` };
    Object.assign(document.createElement("a"), link).click();
  }

  const redraw = () => [...views.keys()].forEach(draw);

  // Opens the listing that the address points to.
  function unfoldTarget() {
    const target = document.querySelector(".listing:target details");
    if (target) target.open = true;
  }

  addEventListener("DOMContentLoaded", () => {
    // A chart is drawn only when it comes near the screen.
    const watcher = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries) if (isIntersecting && !views.has(target)) draw(target);
    }, { rootMargin: "1500px" });
    document.querySelectorAll("figure.live").forEach((figure) => watcher.observe(figure));
    prefersDark.addEventListener("change", redraw);
    addEventListener("hashchange", unfoldTarget);
    addEventListener("load", unfoldTarget);
    addEventListener("click", ({ target }) => {
      if (target.id === "theme") {
        root.dataset.theme = getComputedStyle(root).colorScheme === "dark" ? "light" : "dark";
        storedTheme(root.dataset.theme);
        redraw();
      }
      if (target.dataset?.move) move(target.closest("figure"), target.dataset.move);
      if (target.dataset?.save) save(target.closest("figure"), target.dataset.save);
    });
  });
})();
