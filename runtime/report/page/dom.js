// Elements, numbers as people read them, and a table that sorts, filters and pages.
"use strict";

/** @typedef {{title: string, value: (row: any) => any, show?: (value: any, row: any) => string | Node, tone?: (row: any) => string, long?: boolean}} Column */

/** Strings among the children become text, never markup.
 * @param {string} tag @param {Object<string, any>} attributes @returns {Element} */
function el(tag, attributes, ...children) {
  const node = tag.startsWith("svg:")
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child !== undefined && child !== false));
  return node;
}

/** @param {any} value @param {string} unit @param {number} digits @returns {string} */
function quantity(value, unit = "", digits = 4) {
  if (typeof value !== "number") return String(value ?? "");
  if (!unit && Number.isInteger(value)) return String(value);
  let prefixes = [""],
    step = 1000,
    at = 0;
  if (unit === "s" && value) [prefixes, value] = [["n", "µ", "m", ""], value * 1e9];
  else if (unit === "J" && value) [prefixes, value] = [["p", "n", "µ", "m", ""], value * 1e12];
  else if (unit === "B") [prefixes, step] = [["", "Ki", "Mi", "Gi", "Ti"], 1024];
  else if (/^(FLOP|B|)\/s$/.test(unit)) prefixes = ["", "k", "M", "G", "T", "P"];
  for (; at + 1 < prefixes.length && Math.abs(value) >= step * 0.99999; at++) value /= step;
  return `${Number(value.toPrecision(digits))}${unit === "×" ? "" : " "}${prefixes[at]}${unit}`.trim();
}

/** @param {number} fraction @returns {string} */
function percent(fraction) {
  return `${fraction >= 0 ? "+" : ""}${(100 * fraction).toFixed(2)} %`;
}

// Math.min and Math.max cannot take very long lists.
const least = (values) => values.reduce((a, b) => Math.min(a, b));
const greatest = (values) => values.reduce((a, b) => Math.max(a, b));

/** @template T @param {T[]} items @param {(item: T) => any} keyOf @returns {Map<any, T[]>} */
function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

/** @param {string} label @param {string[]} options @param {(index: number) => void} choose */
function menu(label, options, choose) {
  const onchange = (event) => choose(event.target.selectedIndex);
  return (
    options.length > 1 &&
    el(
      "label",
      {},
      `${label} `,
      el(
        "select",
        { onchange },
        options.map((text) => el("option", {}, text)),
      ),
    )
  );
}

/** @param {Column} column @param {any} row @returns {string | Node} */
function shown(column, row) {
  const value = column.value(row);
  return value === undefined ? "" : column.show ? column.show(value, row) : String(value);
}

/** Draws into `container` the items whose text has each word of a filter. It draws a page at first
 * and more on request, which keeps a long list quick. `show` takes the items.
 * @param {{container: Element, page: number, noun: string, label: string, textOf: (item: any) => string, draw: (item: any) => Element}} spec
 * @returns {{show: (items: any[]) => void, controls: Element}} */
function pager({ container, page, noun, label, textOf, draw }) {
  let all = [],
    words = [],
    kept = [];
  const count = el("span", {});
  const more = el("button", { onclick: () => extend(2 * container.children.length) }, "Show more");

  function extend(most) {
    container.append(...kept.slice(container.children.length, most).map(draw));
    count.textContent = `${container.children.length} of ${kept.length} ${noun}`;
    more.hidden = kept.length <= most;
  }

  function show(items) {
    all = items;
    kept = all.filter((item) => words.every((word) => textOf(item).includes(word)));
    container.replaceChildren();
    extend(page);
  }

  const filter = el("input", {
    type: "search",
    placeholder: "Filter, such as n=4096",
    "aria-label": label,
    oninput: (event) => {
      words = event.target.value.toLowerCase().split(/\s+/).filter(Boolean);
      show(all);
    },
  });
  return { show, controls: el("div", { class: "controls" }, filter, count, more) };
}

/** @param {Column[]} candidates @param {any[]} rows @returns {Element} */
function table(candidates, rows) {
  const columns = candidates.filter((column) =>
    rows.some((row) => (column.value(row) ?? "") !== ""),
  );
  const kinds = columns.map((column) =>
    column.long
      ? "long"
      : rows.some((row) => typeof column.value(row) === "number")
        ? "number"
        : "",
  );
  const body = el("tbody", {}),
    searched = new Map();

  function textOf(row) {
    if (!searched.has(row)) {
      const values = columns
        .map((column) => column.value(row))
        .filter((value) => typeof value === "string");
      searched.set(row, `${row.id ?? ""} ${values.join(" ")}`.toLowerCase());
    }
    return searched.get(row);
  }

  function draw(row) {
    const cells = columns.map((column, i) =>
      el("td", { class: `${kinds[i]} ${column.tone?.(row) ?? ""}` }, shown(column, row)),
    );
    return el("tr", {}, cells);
  }

  const list = pager({ container: body, page: 50, noun: "rows", label: "Filter", textOf, draw });

  function sortBy(column, heading) {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const sorted = [...rows].sort((a, b) => {
      const x = column.value(a),
        y = column.value(b);
      return (x === undefined) - (y === undefined) || sign * ((x > y) - (x < y));
    });
    list.show(sorted);
  }

  const headings = columns.map((column, i) =>
    el(
      "th",
      {
        class: kinds[i],
        tabindex: 0,
        onclick: (event) => sortBy(column, event.target),
        onkeydown: (event) => event.key === "Enter" && sortBy(column, event.target),
      },
      column.title,
    ),
  );
  list.show(rows);
  return el(
    "div",
    {},
    rows.length > 1 && list.controls,
    el("div", { class: "scroll" }, el("table", {}, el("thead", {}, el("tr", {}, headings)), body)),
  );
}

/** Sets the reader's own theme, and returns the button that switches it. */
function themeButton() {
  const root = document.documentElement.dataset;
  root.theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const onclick = () => (root.theme = root.theme === "dark" ? "light" : "dark");
  return el("button", { onclick }, "Light / dark");
}

/** @param {string} title @param {(Element | false | undefined)[]} sections */
function showPage(title, sections) {
  document.title = title;
  document.querySelector("main").replaceChildren(...sections.filter(Boolean));
}
