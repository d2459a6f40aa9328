// Draws the charts, saves them, and switches the theme. The pages can be read without it.
(() => {
  "use strict";
  const root = document.documentElement;
  const darkness = matchMedia("(prefers-color-scheme: dark)");
  const views = new Map();
  const PNG_SCALE = 2;
  root.classList.add("has-script");

  // A browser may refuse storage to a file.
  function remembered(theme) {
    try {
      if (theme) localStorage.setItem("kerncost-theme", theme);
      return localStorage.getItem("kerncost-theme");
    } catch {
      return null;
    }
  }
  if (remembered()) root.dataset.theme = remembered();

  const colour = (name) => getComputedStyle(root).getPropertyValue(name).trim();

  function coloured(part) {
    if (typeof part === "string") return part.startsWith("var(--") ? colour(part.slice(4, -1)) : part;
    if (Array.isArray(part)) return part.map(coloured);
    if (!part || typeof part !== "object") return part;
    const entries = Object.entries(part);
    return Object.fromEntries(entries.map(([key, own]) => [key, key === "datasets" || key === "params" ? own : coloured(own)]));
  }

  const specOf = (figure) => coloured(JSON.parse(figure.querySelector("script").textContent));

  async function embed(figure, place, spec, renderer) {
    const old = await views.get(figure);
    const { view } = await vegaEmbed(place, spec, { actions: false, renderer, defaultStyle: false });
    if (old && figure.dataset.zoom) {
      await view.signal("relative", old.signal("relative")).signal("zoom_place", old.scale("x").domain()).runAsync();
    }
    return view;
  }

  function draw(figure) {
    const spec = specOf(figure);
    const old = views.get(figure);
    if (figure.dataset.zoom) spec.width = Math.max(figure.clientWidth - 100, 480);
    // A history can have too many points for elements of their own.
    const drawn = embed(figure, figure.querySelector(".plot"), spec, figure.dataset.zoom ? "canvas" : "svg");
    views.set(figure, drawn);
    return drawn.then(async (view) => {
      (await old)?.finalize();
      figure.view = view;
      figure.classList.add("drawn");
    });
  }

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

  async function svgOf(figure) {
    if (!figure.classList.contains("live")) {
      const text = new XMLSerializer().serializeToString(figure.querySelector(".plot svg"));
      return text.replace(/="var\((--[\w-]+)\)"/g, (_, name) => `="${colour(name)}"`);
    }
    const spec = { ...specOf(figure), title: figure.querySelector("h3").textContent, padding: 12 };
    for (const layer of spec.layer) delete layer.encoding.href;
    const view = await embed(figure, document.createElement("div"), spec, "svg");
    const text = await view.toSVG();
    view.finalize();
    return text;
  }

  async function save(figure, kind) {
    let blob = new Blob([await svgOf(figure)], { type: "image/svg+xml" });
    if (kind === "png") {
      const image = Object.assign(new Image(), { src: URL.createObjectURL(blob) });
      await image.decode();
      const size = { width: image.width * PNG_SCALE, height: image.height * PNG_SCALE };
      const canvas = Object.assign(document.createElement("canvas"), size);
      canvas.getContext("2d").drawImage(image, 0, 0, size.width, size.height);
      blob = await new Promise((done) => canvas.toBlob(done));
    }
    const link = { href: URL.createObjectURL(blob), download: `${figure.dataset.name}.${kind}` };
    Object.assign(document.createElement("a"), link).click();
  }

  const redraw = () => [...views.keys()].forEach(draw);

  function unfoldTarget() {
    const target = document.querySelector(".listing:target details");
    if (target) target.open = true;
  }

  addEventListener("DOMContentLoaded", () => {
    const watcher = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries) if (isIntersecting && !views.has(target)) draw(target);
    }, { rootMargin: "1500px" });
    document.querySelectorAll("figure.live").forEach((figure) => watcher.observe(figure));
    darkness.addEventListener("change", redraw);
    addEventListener("hashchange", unfoldTarget);
    addEventListener("load", unfoldTarget);
    addEventListener("click", ({ target }) => {
      if (target.id === "theme") {
        root.dataset.theme = getComputedStyle(root).colorScheme === "dark" ? "light" : "dark";
        remembered(root.dataset.theme);
        redraw();
      }
      if (target.dataset?.move) move(target.closest("figure"), target.dataset.move);
      if (target.dataset?.save) save(target.closest("figure"), target.dataset.save);
    });
  });
})();
