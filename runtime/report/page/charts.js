// SVG charts: lines with intervals, the roofline, the spread of samples, and a map of errors.

/** @typedef {{x: any, y: number, lo?: number, hi?: number, label: string}} Point */
/** @typedef {{name: string, points: Point[], color?: number, tone?: string, dots?: boolean, guide?: boolean}} Series A `color` past the last is left out, and -1 takes the `tone`. */
/** @typedef {{at: (value: any) => number, ticks: any[], step?: number}} Scale `step` is the room of a category. */

const WIDTH = 440,
  HEIGHT = 290,
  LEFT = 82,
  RIGHT = 16,
  TOP = 10;
const MOST_SERIES = 8,
  MOST_POINTS = 250;

/** @template T @param {T[]} items @param {number} most @returns {T[]} */
function thinned(items, most) {
  return items.filter((_, i) => i % Math.ceil(items.length / most) === 0);
}

/** @param {number[]} values @param {number} from @param {number} to @param {"log" | "zero" | "fit"} kind @returns {Scale} */
function numberScale(values, from, to, kind) {
  let lo = Math.min(...values),
    hi = Math.max(...values);
  if (lo > 0 && (kind === "log" || hi / lo > 30)) {
    [lo, hi] = [Math.log10(lo / 1.3), Math.log10(hi * 1.3)];
    const ticks = [];
    for (let power = Math.floor(lo); power < hi; power++)
      for (const lead of hi - lo < 1 ? [1, 1.5, 2, 3, 5, 7] : hi - lo < 3 ? [1, 3] : [1])
        ticks.push(lead * 10 ** power);
    return {
      at: (value) =>
        from + ((to - from) * (Math.log10(Math.max(value, 10 ** lo)) - lo)) / (hi - lo),
      ticks: thinned(
        ticks.filter((tick) => tick >= 10 ** lo && tick <= 10 ** hi),
        8,
      ),
    };
  }
  const margin = (hi - lo || Math.abs(hi) || 1) * 0.06;
  [lo, hi] = [kind === "zero" && lo >= 0 ? 0 : lo - margin, hi + margin];
  const rough = (hi - lo) / 6,
    power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((lead) => lead * power >= rough) * power,
    first = Math.ceil(lo / step);
  return {
    at: (value) => from + ((to - from) * (value - lo)) / (hi - lo),
    ticks: Array.from({ length: Math.floor(hi / step) - first + 1 }, (_, i) => (first + i) * step),
  };
}

/** A few numbers are their own ticks; anything else stands in the order it came.
 * @param {any[]} values @param {boolean} continuous @returns {Scale} */
function acrossScale(values, continuous) {
  const distinct = [...new Set(values)],
    right = WIDTH - RIGHT;
  if (distinct.every((value) => typeof value === "number")) {
    const scale = numberScale(distinct, LEFT, right, continuous ? "log" : "fit");
    let last = -Infinity;
    const apart = (tick) => scale.at(tick) - last > 56 && (last = scale.at(tick));
    return continuous || distinct.length > 16
      ? scale
      : { at: scale.at, ticks: distinct.sort((a, b) => a - b).filter(apart) };
  }
  const places = new Map(
    distinct.map((value, i) => [value, LEFT + ((right - LEFT) * (i + 0.5)) / distinct.length]),
  );
  return {
    at: (value) => places.get(value),
    ticks: thinned(distinct, 20),
    step: (right - LEFT) / distinct.length,
  };
}

/** @param {number} x @param {number} y @param {"start" | "middle" | "end"} anchor @param {string} text */
function svgText(x, y, anchor, text) {
  return el("svg:text", { x, y, "text-anchor": anchor }, text);
}

/** A rule across the chart for each tick, with its value.
 * @param {Scale} scale @param {string} unit @param {number} digits @returns {Element[]} */
function gridLines({ at, ticks }, unit, digits) {
  return ticks.flatMap((tick) => [
    el("svg:path", { d: `M${LEFT},${at(tick)}H${WIDTH - RIGHT}`, style: "stroke: var(--rule)" }),
    svgText(LEFT - 6, at(tick) + 4, "end", quantity(tick, unit, digits)),
  ]);
}

/** One wide interval may not flatten a whole chart.
 * @param {Point} point @returns {Point} */
function clipped({ y, lo = y, hi = y, ...rest }) {
  return { ...rest, y, lo: Math.max(lo, y / 2), hi: Math.min(hi, 2 * y) };
}

/** Nothing lies between two categories, so no line joins them, and their series stand side by side.
 * @param {Series} series @param {string} color @param {Scale} across @param {Scale} y @param {number} offset from -0.5 to 0.5 */
function drawSeries(series, color, across, y, offset) {
  const apart = across.step && !series.guide,
    x = { at: (value) => across.at(value) + (apart ? offset * Math.min(0.6 * across.step, 40) : 0) };
  const points = [...series.points].sort((a, b) => x.at(a.x) - x.at(b.x));
  const line = el("svg:polyline", {
    points: points.map((p) => `${x.at(p.x)},${y.at(p.y)}`).join(" "),
    fill: "none",
    "stroke-width": 1.6,
    "stroke-dasharray": series.guide ? "5 4" : undefined,
  });
  const marks = series.guide
    ? []
    : points.flatMap((p) => [
        p.lo < p.hi &&
          el("svg:path", {
            d: `M${x.at(p.x)},${y.at(p.lo)}V${y.at(p.hi)}m-3,0h6M${x.at(p.x) - 3},${y.at(p.lo)}h6`,
          }),
        el(
          "svg:circle",
          { cx: x.at(p.x), cy: y.at(p.y), r: points.length > 60 ? 1.5 : 3 },
          el("svg:title", {}, p.label),
        ),
      ]);
  const style = `stroke: ${color}; fill: ${color}`;
  return el("svg:g", { style }, !series.dots && !apart && line, marks);
}

/** @param {{title: string, across: string, unit: string, series: Series[], continuous?: boolean}} spec @returns {Element | false} */
function chart({ title, across, unit, series, continuous = false }) {
  const own = series.filter((s) => !s.guide),
    colored = own.filter((s) => s.color < MOST_SERIES);
  if (!colored.length) return false;
  const drawn = [...colored, ...series.filter((s) => s.guide)].map((s) => ({
    ...s,
    points: thinned(s.points, MOST_POINTS).map(clipped),
  }));
  const points = drawn.flatMap((s) => s.points),
    x = acrossScale(
      points.map((p) => p.x),
      continuous,
    );
  const labels = x.ticks.map((tick) => quantity(tick).slice(0, 20));
  const slanted = labels.length * Math.max(...labels.map((label) => label.length)) > 52;
  const floor = HEIGHT - (slanted ? 88 : 38);
  const y = numberScale(
    points.flatMap((p) => [p.lo, p.hi]),
    floor,
    TOP,
    continuous ? "log" : unit === "×" ? "fit" : "zero",
  );
  const colorOf = (s) => (s.guide || s.color < 0 ? `var(--${s.tone ?? "dim"})` : `var(--s${s.color})`);
  const below = x.ticks.map((tick, i) =>
    el(
      "svg:text",
      {
        transform: `translate(${x.at(tick)},${floor + 15}) rotate(${slanted ? -35 : 0})`,
        "text-anchor": slanted ? "end" : "middle",
      },
      labels[i],
    ),
  );
  const legend = drawn.map(
    (s) => s.name && el("span", {}, el("i", { style: `background: ${colorOf(s)}` }), s.name),
  );
  const left = [
    own.length > colored.length && `${own.length - colored.length} more lines`,
    own.some((s) => s.points.length > MOST_POINTS) && "more points",
  ].filter(Boolean);
  return el(
    "figure",
    {},
    el("h3", {}, title),
    el(
      "div",
      { class: "legend" },
      legend,
      left.length > 0 && el("span", { class: "dim" }, `the table has ${left.join(" and ")}`),
    ),
    el(
      "svg:svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
      gridLines(y, unit, 3),
      below,
      svgText((LEFT + WIDTH) / 2, HEIGHT - 3, "middle", across),
      drawn.map((s, i) => drawSeries(s, colorOf(s), x, y, (i + 0.5) / colored.length - 0.5)),
    ),
  );
}

/** A roof for each arithmetic. Where the card's peaks are not known, the points stand alone.
 * @param {Series[]} series @param {number} peakBytes @param {Map<number, string>} peaks @returns {Element | false} */
function roofline(series, peakBytes, peaks) {
  const intensities = series.flatMap((s) => s.points.map((p) => p.x));
  const ridges = peakBytes ? [...peaks.keys()].map((peak) => peak / peakBytes) : [];
  const from = least([...intensities, ...ridges]) / 2,
    to = greatest([...intensities, ...ridges]) * 2;
  const roof = (peak, name) => ({
    name,
    guide: true,
    points: [from, Math.min(peak / peakBytes, to), to].map((x) => ({
      x,
      y: Math.min(peak, peakBytes * x),
    })),
  });
  const roofs = peaks.size
    ? [...peaks].map(([peak, name]) => roof(peak, `${name} peak, ${quantity(peak, "FLOP/s", 3)}`))
    : [roof(Infinity, "peak bandwidth")];
  return chart({
    title: "Roofline",
    across: "FLOP per byte",
    unit: "FLOP/s",
    continuous: true,
    series: [...series, ...(peakBytes ? roofs : [])],
  });
}

/** @param {{of: string, rows: number, columns: number, cells: string[]}} map @returns {Element} */
function heatMap({ of, rows, columns, cells }) {
  const SIDE = 128,
    width = cells[0].length;
  const squares = cells.flatMap((row, y) =>
    [...row].flatMap((digit, x) => {
      const heat = Number(digit),
        words = heat > 8 ? "not finite" : `from ${4 ** (heat - 1)}× the tolerance`,
        style = heat > 8 ? "fill: var(--s4)" : `fill: var(--bad); opacity: ${0.2 + heat / 10}`;
      return heat
        ? el("svg:rect", { x, y, width: 1, height: 1, style }, el("svg:title", {}, words))
        : [];
    }),
  );
  return el(
    "svg:svg",
    {
      class: "heat",
      width: SIDE,
      height: Math.min(SIDE, 16 * cells.length),
      viewBox: `0 0 ${width} ${cells.length}`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": `the errors of ${of}, as ${rows} rows of ${columns}`,
    },
    squares,
  );
}

/** A histogram of the samples, over at least ±2 % of the median.
 * @param {number[]} times @param {number} median @returns {Element} */
function spread(times, median) {
  const BINS = 24,
    lo = Math.min(...times, median * 0.98),
    hi = Math.max(...times, median * 1.02);
  const bins = groupBy(times, (time) =>
    Math.floor(((time - lo) / (hi - lo || 1)) * (BINS - 0.001)),
  );
  const tallest = Math.max(...[...bins.values()].map((bin) => bin.length));
  const d = [...bins]
    .map(([at, bin]) => `M${4 * at + 2},18v${-2 - (15 * bin.length) / tallest}`)
    .join("");
  return el(
    "svg:svg",
    { width: 4 * BINS, height: 18 },
    el("svg:title", {}, `${quantity(lo, "s")} to ${quantity(hi, "s")}`),
    el("svg:path", { d: `M0,17.5H${4 * BINS}`, style: "stroke: var(--rule)" }),
    el("svg:path", { d, style: "stroke: var(--s0); stroke-width: 3" }),
  );
}
