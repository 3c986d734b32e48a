// The page of `gbrun history`: the verdict, a table of the changes, and a chart of each series.

const data = JSON.parse(document.getElementById("history").textContent);
const STATES = {
  stands: ["still stands", "bad"],
  old: ["not recent", "warn"],
  gone: ["no longer measured", "dim"],
  undone: ["since undone", "dim"],
  faster: ["faster", "good"],
};

const titleOf = (s) => `${s.script} › ${s.id}`;
const methodOf = (s) => [s.name, s.mode, s.timer].filter(Boolean).join(", ");
const placeOf = (place) => place.commit?.slice(0, 12) ?? place.file ?? place.path;
const toneOf = (change) => STATES[change.state][1];
const describe = (c) =>
  `${c.kind} ${percent(c.change)}, ${placeOf(c.before)} to ${placeOf(c.after)}, ${STATES[c.state][0]}`;

/** Outliers may not flatten the chart: those beyond this range are drawn on its edge.
 * @returns {number[]} */
function rangeOf({ trend, medians, noise }) {
  const levels = trend.flatMap((line) => [line.start, line.end]);
  const lo = Math.min(...levels),
    hi = Math.max(...levels),
    room = Math.max(1.1, 1 + 6 * noise);
  return [
    Math.min(lo / 1.01, Math.max(least(medians), lo / room)),
    Math.max(hi * 1.01, Math.min(greatest(medians), hi * room)),
  ];
}

function changeMark(change, x, floor) {
  const from = x(change.before.index),
    to = x(change.after.index),
    width = change.kind === "drift" ? to - from : 2;
  return el(
    "svg:rect",
    {
      class: `${change.kind} ${toneOf(change)}`,
      x: (from + to - width) / 2,
      y: TOP,
      width,
      height: floor - TOP,
      fill: "currentColor",
      opacity: change.kind === "drift" ? 0.13 : 0.8,
    },
    el("svg:title", {}, describe(change)),
  );
}

function seriesChart(series) {
  const { medians, changes } = series,
    last = medians.length - 1,
    floor = HEIGHT - 90,
    right = WIDTH - RIGHT;
  const [lo, hi] = rangeOf(series),
    scale = numberScale([lo, hi], floor, TOP, "fit");
  const x = (index) => LEFT + (right - LEFT) * (last ? index / last : 0.5),
    at = (index, value) =>
      `${x(index).toFixed(1)},${scale.at(Math.min(hi, Math.max(lo, value))).toFixed(1)}`;
  const runAt = (index) => placeOf(data.files[series.files[index]]);
  const pointed = svgText((LEFT + right) / 2, floor + 32, "middle", `runs: ${medians.length}`);
  const onpointermove = ({ currentTarget, clientX }) => {
    const box = currentTarget.getBoundingClientRect(),
      along = (((clientX - box.left) * WIDTH) / box.width - LEFT) / (right - LEFT),
      index = Math.round(last * Math.min(1, Math.max(0, along)));
    pointed.textContent = `${runAt(index)}: ${quantity(medians[index], "s")}`;
  };
  return el(
    "figure",
    {},
    el("h3", {}, titleOf(series)),
    el(
      "div",
      { class: "legend" },
      el("span", { class: "dim" }, `${series.device} · ${methodOf(series)}`),
      changes.map((change) => el("span", { class: toneOf(change) }, describe(change))),
      series.unconfirmed > 0 &&
        el("span", { class: "warn" }, `last run ${percent(series.unconfirmed)}, unconfirmed`),
    ),
    el(
      "svg:svg",
      {
        viewBox: `0 0 ${WIDTH} ${floor + 40}`,
        role: "img",
        "aria-label": titleOf(series),
        onpointermove,
      },
      gridLines(scale, "s", 4),
      changes.map((change) => changeMark(change, x, floor)),
      el("svg:path", {
        d: medians.map((median, i) => `M${at(i, median)}h0`).join(""),
        style: `stroke: var(--s0); stroke-linecap: round; stroke-width: ${last > 60 ? 3 : 6}`,
      }),
      el("svg:path", {
        d: series.trend.map((t) => `M${at(t.first, t.start)}L${at(t.last, t.end)}`).join(""),
        style: "stroke: var(--ink); stroke-width: 1.4",
      }),
      svgText(LEFT, floor + 15, "start", runAt(0).slice(-24)),
      svgText(right, floor + 15, "end", runAt(last).slice(-24)),
      pointed,
    ),
  );
}

function seriesSection() {
  const charts = el("div", { class: "charts" });
  const list = pager({
    container: charts,
    page: 60,
    noun: "series",
    label: "Filter the series",
    textOf: (s) => `${titleOf(s)} ${methodOf(s)} ${s.device} ${s.state}`.toLowerCase(),
    draw: seriesChart,
  });
  list.show(data.series);
  return el(
    "section",
    { id: "series" },
    el("h2", {}, "Series", el("small", {}, "worst first")),
    list.controls,
    charts,
  );
}

function changeSection() {
  const rows = data.series.flatMap((series) => series.changes.map((c) => ({ ...c, series })));
  const seconds = (value) => quantity(value, "s");
  const columns = [
    { title: "case", value: (row) => titleOf(row.series), long: true },
    { title: "measurement", value: (row) => methodOf(row.series) },
    { title: "device", value: (row) => row.series.device },
    { title: "kind", value: (row) => row.kind },
    { title: "change", value: (row) => row.change, show: percent, tone: toneOf },
    { title: "was", value: (row) => row.before.level, show: seconds },
    { title: "became", value: (row) => row.after.level, show: seconds },
    { title: "before", value: (row) => placeOf(row.before) },
    { title: "after", value: (row) => placeOf(row.after) },
    { title: "state", value: (row) => STATES[row.state][0], tone: toneOf },
  ];
  return rows.length > 0 && el("section", {}, el("h2", {}, "Changes"), table(columns, rows));
}

function verdictSection(verdict) {
  const facts = [
    `${data.series.length} series`,
    `files: ${data.files.length}, ordered by commit: ${data.files.filter((f) => f.in_git).length}`,
    `tolerance: ${data.tolerance} %`,
    `recent runs: ${data.recent}`,
  ];
  return el(
    "header",
    { class: data.standing ? "bad" : "good" },
    themeButton(),
    el("h1", {}, verdict),
    el("p", { class: "dim" }, facts.join(" · ")),
    data.passed_over.map((f) => el("p", { class: "warn" }, `Passed over ${f.path}: ${f.reason}`)),
  );
}

const verdict = data.standing
  ? `A recent slowdown still stands in ${data.standing} series`
  : "No recent slowdown stands";
showPage(`gbrun history: ${verdict}`, [verdictSection(verdict), changeSection(), seriesSection()]);
