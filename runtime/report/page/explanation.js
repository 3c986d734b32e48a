// What `gbrun explain` found: the causes, and for each kernel its account and its shaded source.

const wholePercent = (share) => `${Math.round(100 * share)} %`;

/** @param {Object} place A source line, or an instruction that has none. @returns {string} */
const placeName = (place) =>
  place.file ? `${place.file.split("/").pop()}:${place.line}` : (place.address ?? 0).toString(16).padStart(4, "0");

/** @param {Row[]} rows @returns {Element | false} */
function findingsTable(rows) {
  const found = rows.flatMap((row) => (row.m.findings ?? []).map((f) => ({ ...row, f })));
  const told = (key) => ({ title: key, value: (row) => row.f[key], long: key !== "cause" });
  const columns = [
    { title: "case", value: (row) => row.id, long: true },
    measured("name", "name"),
    told("kernel"),
    told("cause"),
    { title: "of the call", value: (row) => row.f.cost, show: (cost) => `about ${wholePercent(cost)}` },
    { title: "lines", value: (row) => row.f.lines?.map(placeName).join("\n"), long: true },
    told("figure"),
    told("remedy"),
  ];
  return found.length > 0 && table(columns, found);
}

/** @param {[string, number, number, string][]} lines A place, two shares and a text.
 * @returns {Element} */
function shadedLines(lines) {
  const shown = (share) => el("td", { class: "number" }, share >= 0.005 ? wholePercent(share) : "");
  const rowOf = ([place, own, awaited, text]) =>
    el(
      "tr",
      { style: `--cost: ${Math.round(70 * Math.sqrt(Math.max(own, awaited)))}%` },
      shown(own),
      shown(awaited),
      el("td", { class: "number dim" }, place),
      el("td", {}, el("code", {}, text)),
    );
  const titles = ["waits here", "is waited for", "", ""].map((title) => el("th", {}, title));
  return el("div", { class: "scroll" }, el("table", { class: "source" }, el("tr", {}, titles), lines.map(rowOf)));
}

/** @param {Object} kernel @returns {Element[]} */
function sourceOf({ source, lines: hot = [] }) {
  const files = source?.flatMap(({ file, lines }) => [
    el("h3", {}, file),
    shadedLines(lines.map(([line, ...rest]) => [String(line), ...rest])),
  ]);
  const listed = (places) => shadedLines(places.map((place) => [placeName(place), place.share, 0, place.text]));
  const inlined = hot
    .filter((line) => line.inlined)
    .flatMap((line) => [el("h3", {}, `Inlined at ${placeName(line)}`), listed(line.inlined)]);
  return [...(files ?? (hot.length > 0 ? [listed(hot)] : [])), ...inlined];
}

/** A kernel's source is drawn when it is first opened. @param {Row} row @returns {Element[]} */
function accounts(row, index) {
  const { name, median, least_seconds: leastSeconds, assumes } = row.m;
  const gain = assumes && `At most ${quantity(median / leastSeconds, "×", 3)} could be gained, if ${assumes}.`;
  return [...(row.m.accounts ?? [])]
    .sort((a, b) => b.seconds - a.seconds)
    .map((kernel, rank) => {
      const title = `${row.id} › ${name} › ${kernel.kernel}, ${quantity(kernel.seconds, "s")}: ${kernel.account}`;
      const box = el("details", { class: "account" }, el("summary", {}, title));
      const draw = () => {
        if (box.children.length > 1) return;
        const told = [kernel.launched_by && `Launched by ${kernel.launched_by}.`, rank === 0 && gain];
        box.append(el("p", { class: "dim" }, told.filter(Boolean).join(" ")), ...sourceOf(kernel));
      };
      box.addEventListener("toggle", draw);
      if (index < 4 && rank === 0) (box.open = true), draw();
      return box;
    });
}
