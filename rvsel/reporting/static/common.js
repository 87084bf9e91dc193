// The embedded data, and the helpers for text, elements and Plotly figures that the other scripts share.
// The scripts are concatenated into one scope. Every p-value and q-value of a table row is stored as its -log10.
"use strict";

const reportData = JSON.parse(document.getElementById("data").textContent);
// The key of the p-value that ranks the regions.
const PRIMARY_TEST = Object.keys(reportData.tests)[0];
const REGION_NOUN = reportData.has_windows ? "window" : "region";

// The Okabe-Ito palette. Marker symbols encode the same categories, so no figure depends on colour alone.
const TEST_COLORS = ["#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#56B4E9", "#E69F00", "#888888"];
const TEST_SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "x", "cross", "star"];
const GRID_STYLE = { showgrid: true, gridcolor: "#eceff2" };
const NEG_LOG10_P_LABEL = "\u2212log<sub>10</sub> p";

const INTEGER_FORMAT = new Intl.NumberFormat("en");
const MAX_HOVER_LINE_LENGTH = 90;

// Data

/**
 * Convert a column-oriented table to an array of row objects.
 * @param {Object} columns Each column is an array, or dictionary-encoded as `{words, codes}`.
 * @returns {Object[]}
 */
function decodeRows(columns) {
  const rows = [];
  for (const [name, column] of Object.entries(columns)) {
    const values = column.codes ? column.codes.map((code) => column.words[code]) : column;
    values.forEach((value, index) => {
      rows[index] ??= {};
      rows[index][name] = value;
    });
  }
  return rows;
}

/** Return a function that reads the field `name` of a row. */
function makeAccessor(name) {
  return (row) => row[name];
}

/** Return the midpoint of a region, in base pairs on its contig. */
function getMidpoint(region) {
  return (region.start + region.end) / 2;
}

// Text

/** Format `value` with thousands separators. */
function formatInteger(value) {
  return INTEGER_FORMAT.format(value);
}

/** Format `count` followed by `noun`, or by `plural` unless the count is 1. */
function formatCount(count, noun, plural = `${noun}s`) {
  return `${formatInteger(count)} ${count === 1 ? noun : plural}`;
}

/** Format `value` with three significant digits and no trailing zeros. */
function formatDecimal(value) {
  return String(Number(value.toPrecision(3)));
}

/**
 * Format a p-value with two significant digits. Small values never underflow, as the exponent is computed apart.
 * @param {?number} negLog10P The -log10 of the p-value; null gives "NA".
 */
function formatPValue(negLog10P) {
  if (negLog10P == null) return "NA";
  if (negLog10P < 3) return (10 ** -negLog10P).toPrecision(2);
  // The offset, just under -log10(0.995), keeps the mantissa from rounding up to 10.
  const exponent = Math.ceil(negLog10P - 0.0021);
  const mantissa = 10 ** (exponent - negLog10P);
  return `${mantissa.toFixed(1)}e-${exponent}`;
}

/** Format the contig, start and end of a region. */
function formatInterval(region) {
  return `${region.chrom}:${formatInteger(region.start)}\u2013${formatInteger(region.end)}`;
}

/** Return the name of a row's region, followed by its mask if the run has masks. */
function formatRegionName(row) {
  return reportData.has_masks ? `${row.region} [${row.mask}]` : row.region;
}

/** Shorten `text` to `maxLength` characters, including the ellipsis. */
function truncateText(text, maxLength = 40) {
  return text.length > maxLength ? `${text.slice(0, maxLength - 1)}\u2026` : text;
}

/** Convert the first character of `text` to upper case. */
function capitalizeText(text) {
  return text[0].toUpperCase() + text.slice(1);
}

/** Escape `text` for a Plotly label, in which Plotly interprets tags and entities. Every user's name needs this. */
function escapeMarkup(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** Join `lines` into an escaped hover label, skipping those that are falsy. */
function formatHoverText(...lines) {
  const escapedLines = lines.filter(Boolean).map((line) => escapeMarkup(truncateText(line, MAX_HOVER_LINE_LENGTH)));
  return escapedLines.join("<br>");
}

// Elements

/** Return the element whose ID is `id`. */
function getElement(id) {
  return document.getElementById(id);
}

/**
 * Create an HTML element.
 * @param {string} tag
 * @param {Object} properties DOM properties to assign.
 * @param {...(Node|string)} children Strings become text nodes, and are never parsed as markup.
 */
function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Replace the options of the element `select` by `labels`. The value of each option is its index. */
function setOptions(select, labels) {
  select.replaceChildren(...labels.map((label, index) => new Option(label, index)));
}

// Figures

/**
 * Return a Plotly scatter trace with one marker for each of `rows`.
 * @param {Object[]} rows
 * @param {{getX: Function, getY: Function, getLabel: Function}} accessors Each is called with a row and its index.
 * @param {Object} [attributes] Further attributes of the trace, which override the defaults.
 */
function makeScatterTrace(rows, { getX, getY, getLabel }, attributes) {
  return {
    type: "scatter",
    mode: "markers",
    x: rows.map(getX),
    y: rows.map(getY),
    hovertext: rows.map(getLabel),
    hoverinfo: "text",
    ...attributes,
  };
}

/** Return a Plotly line trace without hover labels. A null in `x` and `y` separates two line segments. */
function makeLineTrace(x, y, line, attributes) {
  return { type: "scatter", mode: "lines", x, y, line, hoverinfo: "skip", ...attributes };
}

/** Return a Plotly shape: a horizontal line at `y` with the dash style `dash`, listed in the legend as `name`. */
function makeHorizontalLine(y, name, dash) {
  const line = { color: "#333", width: 1, dash };
  return { type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line, name, showlegend: true };
}

/** Return a Plotly axis in the report's style, which `attributes` override. `title` may contain Plotly markup. */
function makeAxis(title, attributes) {
  return {
    title: { text: title, standoff: 8 },
    showline: true,
    linecolor: "#555",
    ticks: "outside",
    showgrid: false,
    zeroline: false,
    ...attributes,
  };
}

/** Return a Plotly axis of base-pair positions on the contig `contigName`. */
function makePositionAxis(contigName, attributes) {
  const label = escapeMarkup(truncateText(contigName)).replace(/^(\d+|[XY])$/, "chr$1");
  return makeAxis(`Position on ${label}`, { tickformat: ",d", nticks: 6, tickangle: 0, ...attributes });
}

/** Return the legend name and the marker of the test whose key in `reportData.tests` is `test`. */
function getTestStyle(test, markerSize) {
  const index = Object.keys(reportData.tests).indexOf(test);
  return {
    name: capitalizeText(reportData.tests[test]),
    marker: { color: TEST_COLORS[index], symbol: TEST_SYMBOLS[index], size: markerSize },
  };
}

/** Remove the figure in the element `containerId`, release its Plotly state, and hide the element. */
function clearFigure(containerId) {
  const container = getElement(containerId);
  container.querySelectorAll(".plot").forEach(Plotly.purge);
  container.replaceChildren();
  container.hidden = true;
}

// Resolves when every task enqueued so far has run. The browser tests await it by name.
let renderQueue = Promise.resolve();

/**
 * Run `task` after the tasks already enqueued. Control returns to the event loop before each task, so the page paints
 * its first screen and stays responsive while the remaining figures are drawn.
 */
function enqueueRenderTask(task) {
  renderQueue = renderQueue
    .then(() => new Promise((resolve) => setTimeout(resolve)))
    .then(task)
    .catch(reportError);
}

function createDownloadButton(plot, title, { format, scale }) {
  const filename = title.replace(/[^\p{L}\p{N}]+/gu, "_");
  const downloadImage = () =>
    Plotly.downloadImage(plot, { format, scale, filename, width: plot.clientWidth, height: plot.clientHeight });
  return createElement("button", { onclick: downloadImage }, format.toUpperCase());
}

function makeLayout(title, overrides) {
  const titlePosition = { x: 0, xref: "container", y: 1, yanchor: "top", pad: { t: 10, l: 4 } };
  return {
    title: { text: escapeMarkup(title), font: { size: 15 }, ...titlePosition },
    font: { family: "Helvetica, Arial, sans-serif", size: 13, color: "#1c2430" },
    legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", traceorder: "normal", font: { size: 12 } },
    margin: { l: 72, r: 36, t: 72, b: 56 },
    height: 380,
    hovermode: "closest",
    showlegend: true,
    ...overrides,
  };
}

/**
 * Replace the figure in the element `containerId`. The caption appears at once, and the plot is enqueued.
 * @param {string} containerId
 * @param {Object} figure
 * @param {string} figure.title Unescaped text, which also names the downloaded images.
 * @param {Object[]} figure.traces Plotly traces; those without points are dropped.
 * @param {Object} figure.layout Overrides of the default Plotly layout.
 * @param {string} figure.caption
 * @param {Function} [figure.onPointClick] Called with the `customdata` of a clicked point.
 */
function drawFigure(containerId, { title, traces, layout, caption, onPointClick }) {
  const fullLayout = makeLayout(title, layout);
  const config = { responsive: true, displaylogo: false, modeBarButtons: [["zoom2d", "pan2d", "resetScale2d"]] };
  const style = `height: ${fullLayout.height}px`;
  const plot = createElement("div", { className: "plot", role: "img", ariaLabel: title, style });
  const svgButton = createDownloadButton(plot, title, { format: "svg", scale: 1 });
  const pngButton = createDownloadButton(plot, title, { format: "png", scale: 3 });
  const captionElement = createElement("figcaption", {}, caption, svgButton, pngButton);

  clearFigure(containerId);
  const container = getElement(containerId);
  container.append(createElement("figure", {}, plot, captionElement));
  container.hidden = false;

  enqueueRenderTask(async () => {
    // Another figure may have replaced this one while it was queued.
    if (!plot.isConnected) return;
    const nonEmptyTraces = traces.filter((trace) => trace.x.length > 0);
    await Plotly.newPlot(plot, nonEmptyTraces, fullLayout, config);
    if (onPointClick) plot.on?.("plotly_click", (event) => onPointClick(event.points[0].customdata));
  });
}
