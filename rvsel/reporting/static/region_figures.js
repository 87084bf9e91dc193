// The figures of one top region: its variants, its forward path or CCRS loadings, and its neighbours.

// The half-width of a 95% confidence interval, in standard errors.
const Z_95 = 1.96;
const STEM_COLOR = "#c4cad2";
const ZERO_LINE_STYLE = { zeroline: true, zerolinecolor: "#888" };
const ROLE_STYLES = {
  none: { name: "Not selected", color: "#8f98a5", symbol: "circle", size: 6 },
  risk: { name: "Risk", color: "#D55E00", symbol: "triangle-up", size: 12 },
  protective: { name: "Protective", color: "#0072B2", symbol: "triangle-down", size: 12 },
};

/** Return whether another variant of the locus has the same carriers. The page calls such duplicates twins. */
function hasDuplicate(variant) {
  return Boolean(variant.twin_group);
}

/** Return a map from the name of each duplicate group to its members among `variants`. */
function groupDuplicates(variants) {
  const groups = new Map();
  for (const variant of variants.filter(hasDuplicate)) {
    if (!groups.has(variant.twin_group)) groups.set(variant.twin_group, []);
    groups.get(variant.twin_group).push(variant);
  }
  return groups;
}

/** Format a variant's effect and its 95% interval, rounded at the second significant digit of the standard error. */
function formatEffect({ beta, se }) {
  const exponent = Math.floor(Math.log10(se || 0.1));
  const decimalCount = Math.min(12, Math.max(0, 1 - exponent));
  const [lower, estimate, upper] = [-Z_95, 0, Z_95].map((z) => (beta + z * se).toFixed(decimalCount));
  return se ? `${estimate} (${lower} to ${upper})` : estimate;
}

function formatVariantLabel(variant) {
  let nameLine = variant.variant;
  if (variant.id && variant.id !== variant.variant) nameLine += ` (${variant.id})`;
  let roleLine = ROLE_STYLES[variant.role].name;
  if (variant.pip != null) roleLine += `, PIP ${variant.pip.toFixed(2)}`;
  let carrierLine = formatCount(variant.carriers, "carrier");
  if (variant.case_carriers != null) carrierLine += `, ${formatInteger(variant.case_carriers)} of them cases`;
  const effectLine = variant.beta != null && `effect of ${variant.effect_allele}: ${formatEffect(variant)}`;
  const duplicateLine = hasDuplicate(variant) && `twin group of ${variant.twin_group}`;
  return formatHoverText(nameLine, roleLine, effectLine, carrierLine, duplicateLine);
}

function makeErrorBars(halfWidths, role) {
  if (role === "none") return { array: halfWidths, width: 0, color: STEM_COLOR, thickness: 1 };
  return { array: halfWidths, width: 0, color: ROLE_STYLES[role].color, thickness: 1.8 };
}

/**
 * Return one scatter trace for each role, omitting the `rows` whose y is null.
 * `isHollow` chooses the unfilled markers, and `getError` gives the half-width of a row's error bar.
 */
function makeRoleTraces(rows, { getX, getY, getLabel = formatVariantLabel, isHollow = hasDuplicate, getError, yaxis }) {
  return Object.entries(ROLE_STYLES).map(([role, { name, color, symbol, size }]) => {
    const roleRows = rows.filter((row) => row.role === role && getY(row) != null);
    const marker = {
      color: roleRows.map((row) => (isHollow(row) ? "#fff" : color)),
      symbol,
      size: rows.length > 200 ? 0.7 * size : size,
      line: { color, width: 1.3 },
    };
    const attributes = { name, marker, legendgroup: role, showlegend: false, cliponaxis: false };
    if (yaxis) attributes.yaxis = yaxis;
    if (getError) attributes.error_y = makeErrorBars(roleRows.map(getError), role);
    return makeScatterTrace(roleRows, { getX, getY, getLabel }, attributes);
  });
}

function makeLegendTrace(name, marker, legendgroup) {
  return { type: "scatter", mode: "markers", x: [null], y: [null], name, marker, legendgroup };
}

/**
 * Return legend-only traces for the roles among `rows`, and one named `hollowName` if any row `isHollow`.
 * Plotly would draw a data trace's legend entry with its first marker, which may be hollow.
 */
function makeRoleLegend(rows, { isHollow = hasDuplicate, hollowName = "Has a twin" } = {}) {
  const roles = ["risk", "protective", "none"].filter((role) => rows.some((row) => row.role === role));
  const traces = roles.map((role) => {
    const { name, ...marker } = ROLE_STYLES[role];
    return makeLegendTrace(name, marker, role);
  });
  if (rows.some(isHollow)) {
    const marker = { color: "#fff", size: 8, line: { color: "#444", width: 1.3 } };
    traces.push(makeLegendTrace(hollowName, marker, "hollow"));
  }
  return traces;
}

/** Return a trace of vertical lines from zero to the y of each row. */
function makeStemTrace(rows, { getX, getY, yaxis }) {
  const plottedRows = rows.filter((row) => getY(row) != null);
  const xValues = plottedRows.flatMap((row) => [getX(row), getX(row), null]);
  const yValues = plottedRows.flatMap((row) => [0, getY(row), null]);
  return makeLineTrace(xValues, yValues, { color: STEM_COLOR, width: 1 }, { yaxis, showlegend: false });
}

/** Return a trace of dotted lines that connect the selected members of each duplicate group. */
function makeDuplicateLinkTrace(variants, { getX, getY }) {
  const selectedVariants = variants.filter((variant) => variant.role !== "none");
  const groups = [...groupDuplicates(selectedVariants).values()];
  const xValues = groups.flatMap((group) => [...group.map(getX), null]);
  const yValues = groups.flatMap((group) => [...group.map(getY), null]);
  return makeLineTrace(xValues, yValues, { color: "#444", width: 1, dash: "dot" }, { name: "Selected twins" });
}

/** Return the x accessor and the axis for variants: by position, or by rank if the reader chose even spacing. */
function makeVariantScale(topRegion, attributes) {
  if (getElement("even").checked) {
    const xaxis = makeAxis("Variants, in order of position", { tickformat: "d", ...attributes });
    return { getX: makeAccessor("positionRank"), xaxis };
  }
  return { getX: makeAccessor("position"), xaxis: makePositionAxis(topRegion.region.chrom, attributes) };
}

function makeCarrierAxis(variants) {
  const maxCarrierCount = Math.max(2, ...variants.map(makeAccessor("carriers")));
  return makeAxis("Carriers", {
    domain: [0, 0.19],
    type: "log",
    tickvals: maxCarrierCount > 300 ? [1, 10, 100, 1e3, 1e4, 1e5] : [1, 3, 10, 30, 100, 300],
    range: [-0.15, Math.log10(maxCarrierCount) + 0.15],
    ...GRID_STYLE,
  });
}

function formatVariantCaption(topRegion, variants) {
  const sentences = [
    "Each variant's own effect for one minor allele, with its 95% interval; selected effects tend to be overstated.",
    `PIP is the probability of being causal${reportData.is_fine_mapped ? ", given the whole locus" : ""}.`,
  ];
  if (variants.some(hasDuplicate)) {
    sentences.push("Twins have the same carriers, so no analysis can tell them apart, and they share one PIP.");
  }
  if (topRegion.n_listed > variants.length) {
    const totalCount = formatInteger(topRegion.n_listed);
    sentences.push(`These are the likeliest ${formatInteger(variants.length)} of ${totalCount}.`);
  }
  return sentences.join(" ");
}

/** Draw the effect, the PIP and the carrier count of each of `variants`, in three panels with one x axis. */
function drawVariantPlot(topRegion, variants) {
  const { getX, xaxis } = makeVariantScale(topRegion, { anchor: "y3" });
  const effectSeries = { getX, getY: makeAccessor("beta"), getError: (variant) => Z_95 * variant.se };
  const pipSeries = { getX, getY: makeAccessor("pip"), yaxis: "y2" };
  // A logarithmic axis cannot show a count of zero.
  const carrierSeries = { getX, getY: (variant) => variant.carriers || null, yaxis: "y3" };
  const effectTitle =
    { binary: "Log odds ratio", survival: "Log hazard ratio" }[topRegion.trait.type] ?? "Effect, in trait units";
  drawFigure("variant-plot", {
    title: formatTopRegionTitle(topRegion),
    traces: [
      ...makeRoleLegend(variants),
      makeDuplicateLinkTrace(variants, effectSeries),
      ...makeRoleTraces(variants, effectSeries),
      makeStemTrace(variants, pipSeries),
      ...makeRoleTraces(variants, pipSeries),
      ...makeRoleTraces(variants, carrierSeries),
    ],
    layout: {
      height: 560,
      xaxis,
      yaxis: makeAxis(effectTitle, { domain: [0.5, 1], rangemode: "tozero", ...ZERO_LINE_STYLE }),
      yaxis2: makeAxis("PIP", { domain: [0.25, 0.44], range: [-0.05, 1.08], tickvals: [0, 0.5, 1], ...GRID_STYLE }),
      yaxis3: makeCarrierAxis(variants),
    },
    caption: formatVariantCaption(topRegion, variants),
  });
}

function formatStepLabel(step) {
  const gainLine = step.gain != null && `gain ${formatDecimal(step.gain)}`;
  return formatHoverText(step.variant, `${step.role}, score ${formatDecimal(step.score)}`, gainLine);
}

function makeLambdaLine(selection) {
  const label = selection.rule === "fixed" ? "Lambda" : "Nearest lambda";
  const line = makeHorizontalLine(selection.lambda, `${label} ${formatDecimal(selection.lambda)}`, "dash");
  return { ...line, yref: "y2" };
}

function formatForwardPathCaption(selection) {
  const sentences = [
    "Each step adds the variant that most raises the score, a correlation with the trait.",
    selection.rule === "fixed"
      ? "Selection stops at the first gain below lambda."
      : "This selection follows the PIPs, so it may skip a step.",
  ];
  if (reportData.min_cell) sentences.push("The path ends before its first withheld variant.");
  return sentences.join(" ");
}

/**
 * Draw the score and the gain at each step of forward selection, unless the path has fewer than two steps.
 * @param {Object} topRegion
 * @param {Object[]} variants With the roles that `selection` gives them.
 * @param {Object} selection A row of `topRegion.rules`.
 */
function drawForwardPath(topRegion, variants, selection) {
  const steps = decodeRows(topRegion.path);
  if (steps.length < 2) return;
  const selectedNames = new Set(variants.filter(isSelected).map(makeAccessor("variant")));
  const isHollow = (step) => !selectedNames.has(step.variant);
  const commonAccessors = { getX: makeAccessor("step"), getLabel: formatStepLabel, isHollow };
  const scoreSeries = { ...commonAccessors, getY: makeAccessor("score") };
  const gainSeries = { ...commonAccessors, getY: makeAccessor("gain"), yaxis: "y2" };
  const scoreCurve = makeScatterTrace(steps, scoreSeries, {
    mode: "lines",
    line: { color: "#8f98a5", width: 1.5 },
    hoverinfo: "skip",
    showlegend: false,
  });
  const maxGain = Math.max(selection.lambda, ...steps.map(gainSeries.getY));
  drawFigure("method-plot", {
    title: `${truncateText(topRegion.region.region, 36)}: forward path`,
    traces: [
      ...makeRoleLegend(steps, { isHollow, hollowName: "Not selected" }),
      scoreCurve,
      ...makeRoleTraces(steps, scoreSeries),
      makeStemTrace(steps, gainSeries),
      ...makeRoleTraces(steps, gainSeries),
    ],
    layout: {
      shapes: selection.lambda == null ? [] : [makeLambdaLine(selection)],
      xaxis: makeAxis("Step", { anchor: "y2", dtick: Math.ceil(steps.length / 15), range: [0.5, steps.length + 0.5] }),
      yaxis: makeAxis("Score", { domain: [0.5, 1], nticks: 6 }),
      yaxis2: makeAxis("Gain", { domain: [0, 0.42], range: [0, 1.15 * maxGain], nticks: 4 }),
    },
    caption: formatForwardPathCaption(selection),
  });
}

/** Draw the CCRS loading of each of `variants`, unless all are zero or missing. */
function drawCcrsLoadings(topRegion, variants) {
  const getLoading = makeAccessor("ccrs_loading");
  if (!variants.some(getLoading)) return;
  const { getX, xaxis } = makeVariantScale(topRegion, { nticks: 4 });
  drawFigure("method-plot", {
    title: `${truncateText(topRegion.region.region, 36)}: CCRS loadings`,
    traces: [
      ...makeRoleLegend(variants),
      makeStemTrace(variants, { getX, getY: getLoading, yaxis: "y" }),
      ...makeRoleTraces(variants, { getX, getY: getLoading }),
    ],
    layout: { xaxis, yaxis: makeAxis("Loading", { range: [-1.1, 1.1], ...ZERO_LINE_STYLE }) },
    caption:
      "Each variant's largest loading in a component that CCRS kept, signed by that component's effect. " +
      "Its role sums over all the components, and so may have the other sign.",
  });
}

/** Return the x accessor and the axis for the `neighbours` of `region`, and the x range of `region` itself. */
function makeNeighbourScale(region, neighbours) {
  if (!reportData.has_windows) {
    const xaxis = makePositionAxis(region.chrom, { nticks: 4 });
    return { getX: getMidpoint, xaxis, regionRange: [region.start, region.end] };
  }
  // Windows are evenly spaced in variants, not in base pairs, so they are plotted by index.
  const regionIndex = neighbours.findIndex((neighbour) => neighbour.region === region.region);
  const xaxis = makeAxis("Windows from this one", { tickformat: "d" });
  return { getX: (_, index) => index - regionIndex, xaxis, regionRange: [-0.5, 0.5] };
}

function makeNeighbourTrace(neighbours, test, getX) {
  const getLabel = (row) => formatHoverText(row.region, `${reportData.tests[test]}: p = ${formatPValue(row[test])}`);
  const style = getTestStyle(test, reportData.has_windows ? 5 : 7);
  const attributes = {
    ...style,
    line: { color: style.marker.color, width: 1 },
    mode: reportData.has_windows ? "lines+markers" : "markers",
  };
  return makeScatterTrace(neighbours, { getX, getY: makeAccessor(test), getLabel }, attributes);
}

/** Return a Plotly shape that shades the plot's background from `x0` to `x1`. */
function makeHighlightBand([x0, x1]) {
  const color = "#fdeec9";
  const line = { width: 2, color };
  return { type: "rect", yref: "paper", x0, x1, y0: 0, y1: 1, fillcolor: color, line, layer: "below" };
}

function formatNeighbourCaption(neighbours, testCount) {
  const sentences = [`Each method's p-value in ${formatCount(neighbours.length, REGION_NOUN)}, with this one shaded.`];
  if (reportData.is_screened && testCount > 1) {
    sentences.push("Only the screen's tests have a value where it stopped the rest.");
  }
  if (neighbours.some(makeAccessor("p_selection"))) {
    sentences.push("The number of null draws caps the height of forward selection.");
  }
  return sentences.join(" ");
}

/** Draw each test's p-value in `topRegion` and in the regions around it, unless it has no neighbour. */
function drawNeighbourPlot(topRegion) {
  // The top region itself is among these rows.
  const neighbours = decodeRows(topRegion.neighbours).sort((first, second) => getMidpoint(first) - getMidpoint(second));
  if (neighbours.length < 2) return;
  const { getX, xaxis, regionRange } = makeNeighbourScale(topRegion.region, neighbours);
  const tests = Object.keys(reportData.tests).filter((test) => neighbours.some((row) => row[test] != null));
  drawFigure("neighbour-plot", {
    title: `${truncateText(topRegion.region.region, 36)}: neighbouring ${REGION_NOUN}s`,
    traces: tests.map((test) => makeNeighbourTrace(neighbours, test, getX)),
    layout: {
      shapes: [makeHighlightBand(regionRange), ...makeThresholdLines(topRegion.trait).slice(0, 1)],
      xaxis,
      yaxis: makeAxis(NEG_LOG10_P_LABEL, { rangemode: "tozero" }),
    },
    caption: formatNeighbourCaption(neighbours, tests.length),
  });
}
