// Searches, filters and sorts the list of runs, and sets two of them side by side. The list can be read without it.
(() => {
  "use strict";
  const collator = new Intl.Collator(undefined, { numeric: true });

  // Returns a new element. Its children are nodes or text, and never markup.
  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  function summaryRows(pair) {
    // By section and name, what each of the two runs has.
    const sections = new Map();
    pair.forEach((run, side) => {
      for (const { section, name, value, tone } of run.summary) {
        if (!sections.has(section)) sections.set(section, new Map());
        const names = sections.get(section);
        if (!names.has(name)) names.set(name, []);
        names.get(name)[side] = { value, tone };
      }
    });
    return [...sections].flatMap(([section, names]) => [
      element("tr", {}, element("th", { colSpan: 3, scope: "rowgroup" }, section)),
      ...[...names].map(([name, [left, right]]) => {
        const differs = section === "Machine" && left?.value !== right?.value;
        const cells = [left, right].map((cell) => element("td", { className: cell?.tone ?? "note" }, cell?.value ?? "none"));
        return element("tr", { className: differs ? "differs" : "" }, element("td", {}, differs ? `${name} (differs)` : name), ...cells);
      }),
    ]);
  }

  function showSideBySide(place, pair) {
    place.hidden = pair.length < 2;
    if (place.hidden) return;
    const titles = pair.map((run) => element("th", { scope: "col" }, run.link.cloneNode(true), ` ${run.name}, ${run.day}`));
    const command = element("span", { className: "code" }, `kerncost compare ${pair[0].id} ${pair[1].id}`);
    place.replaceChildren(
      element("h2", {}, "Side by side"),
      element("p", { className: "note" }, "These were measured at different times, so their means can differ by the machine's drift. For intervals between them: ", command),
      element("table", {}, element("thead", {}, element("tr", {}, element("td", {}), ...titles)), element("tbody", {}, ...summaryRows(pair))),
    );
  }

  function addFilters(finder, runs) {
    const control = (name) => finder.querySelector(`[name=${name}]`);
    const offer = (name, values) => control(name).append(...[...new Set(values)].sort(collator.compare).map((value) => new Option(value)));
    offer("machine", runs.flatMap((run) => run.machines));
    offer("kind", runs.map((run) => run.kind));
    const heading = finder.querySelector("h3");
    const title = heading.textContent;
    finder.querySelector(".filters").addEventListener("input", () => {
      const [words, machine, kind, since, until] = ["words", "machine", "kind", "since", "until"].map((name) => control(name).value);
      const passes = (run) =>
        words.toLowerCase().split(/\s+/).every((word) => run.text.includes(word)) &&
        (!machine || run.machines.includes(machine)) && (!kind || run.kind === kind) &&
        run.day >= since && (!until || run.day <= until);
      runs.forEach((run) => (run.row.hidden = !passes(run)));
      const count = runs.filter(passes).length;
      heading.textContent = count === runs.length ? title : `${count} of ${title}`;
    });
  }

  function addSorting(finder, runs) {
    const headers = [...finder.querySelectorAll(".scroll th")];
    const sortBy = (column, direction) => {
      const key = (run) => run.row.cells[column].textContent;
      const sorted = [...runs].sort((a, b) => collator.compare(key(a), key(b)) * (direction === "ascending" ? 1 : -1));
      runs[0].row.parentNode.append(...sorted.map((run) => run.row));
      headers.forEach((header, index) => (header.ariaSort = index === column ? direction : null));
    };
    // A phone shows no titles of columns.
    const order = finder.querySelector("[name=order]");
    headers.forEach((header, column) => {
      const name = header.textContent;
      const onclick = () => sortBy(column, header.ariaSort === "ascending" ? "descending" : "ascending");
      header.replaceChildren(element("button", { type: "button", onclick }, name));
      for (const direction of ["ascending", "descending"]) order.append(new Option(`${name}, ${direction}`, `${column} ${direction}`));
    });
    order.value = "1 descending";
    order.onchange = () => sortBy(Number(order.value.split(" ")[0]), order.value.split(" ")[1]);
  }

  function addChoice(finder, runs) {
    const place = finder.querySelector(".side-by-side");
    const comparable = runs.filter((run) => run.summary.length);
    // The address has the choice, so that it can be sent to others.
    let chosen = location.hash.slice(1).split(",").flatMap((id) => comparable.find((run) => run.id === id) ?? []).slice(0, 2);
    const show = () => {
      comparable.forEach((run) => (run.box.checked = chosen.includes(run)));
      showSideBySide(place, chosen);
    };
    for (const run of comparable) {
      run.box = element("input", { type: "checkbox", ariaLabel: `Compare ${run.id}` });
      run.box.onchange = () => {
        chosen = run.box.checked ? [...chosen.slice(-1), run] : chosen.filter((other) => other !== run);
        history.replaceState(null, "", `#${chosen.map(({ id }) => id).join(",")}`);
        show();
        if (!place.hidden) place.scrollIntoView();
      };
      run.link.before(run.box);
    }
    show();
  }

  addEventListener("DOMContentLoaded", () => {
    const finder = document.querySelector(".finder");
    if (!finder) return;
    const rows = finder.querySelectorAll(".scroll tbody tr");
    const runs = JSON.parse(finder.querySelector("script").textContent).map((run, index) => ({
      ...run,
      row: rows[index],
      link: rows[index].querySelector("a"),
      text: [...[...rows[index].cells].map((cell) => cell.textContent), ...run.words].join(" ").toLowerCase(),
    }));
    addFilters(finder, runs);
    addSorting(finder, runs);
    addChoice(finder, runs);
  });
})();
