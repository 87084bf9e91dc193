// The forest plots of a meta-analysis: one variant's effect in each cohort, and the pooled effect.

const FORESTS_PER_PAGE = 4;
const FOREST_ROW_HEIGHT = 26;
const FOREST_MARGIN = { l: 150, r: 150, t: 40, b: 52 };
const SINGLE_COHORT_FLAG = "single_cohort";

/** Return a map from each variant's name to its rows, one for each cohort, in the encoded table `columns`. */
function groupCohortRows(columns) {
  const rowsByVariant = new Map();
  for (const row of decodeRows(columns ?? {})) {
    if (!rowsByVariant.has(row.variant)) rowsByVariant.set(row.variant, []);
    rowsByVariant.get(row.variant).push(row);
  }
  return rowsByVariant;
}

/** Return the table columns of the tests across cohorts, which are blank in a run on genotypes. */
function makeCohortTestColumns() {
  return [
    makePValueColumn("p het.", "p_heterogeneity", "P-value for equal effects in all cohorts"),
    makePValueColumn("p repl.", "p_replication", "One-sided p-value without the cohort that contributes most"),
  ];
}

function formatCohortLabel(row) {
  let carrierLine = formatCount(row.carriers, "carrier");
  if (row.case_carriers != null) carrierLine += `, ${formatInteger(row.case_carriers)} of them cases`;
  const pLine = row.p_value != null && `p = ${formatPValue(row.p_value)}`;
  return formatHoverText(row.cohort, formatEffect(row), carrierLine, pLine);
}

function makeForestTrace(rows, marker) {
  const accessors = { getX: makeAccessor("beta"), getY: makeAccessor("index"), getLabel: formatCohortLabel };
  const errorBars = { array: rows.map((row) => Z_95 * row.se), width: 0, color: marker.color, thickness: 1.6 };
  return makeScatterTrace(rows, accessors, { marker, error_x: errorBars });
}

function formatForestCaption({ effect_allele, p_heterogeneity, p_replication }, flag) {
  const sentences = [`Effect of ${truncateText(effect_allele, 20)}, with its 95% interval. Carriers are in brackets.`];
  if (p_heterogeneity != null) sentences.push(`Heterogeneity p = ${formatPValue(p_heterogeneity)}.`);
  if (p_replication != null) sentences.push(`Replication p = ${formatPValue(p_replication)}.`);
  if (flag?.split(",").includes(SINGLE_COHORT_FLAG)) sentences.push("It rests on one cohort.");
  return sentences.join(" ");
}

/** Draw a forest, as `showForestPlots` describes it, in the element `containerId`. */
function drawForestPlot(containerId, { title, trait, role, flag, rows }) {
  const [first] = rows;
  const carriers = rows.reduce((sum, row) => sum + row.carriers, 0);
  const pooledRow = { cohort: "Pooled", carriers, beta: first.pooled_beta, se: first.pooled_se };
  const indexedRows = [...rows, pooledRow].map((row, index) => ({ ...row, index }));
  const plottedRows = indexedRows.filter((row) => row.beta != null);
  const cohortRows = plottedRows.filter((row) => row.index < rows.length);
  const minSe = Math.min(...cohortRows.map(makeAccessor("se")));
  // A marker's area is proportional to the cohort's weight.
  const sizes = cohortRows.map((row) => Math.max(4, (12 * minSe) / row.se || 0));
  const makeRowAxis = (formatRow, attributes) => ({
    tickvals: indexedRows.map(makeAccessor("index")),
    ticktext: indexedRows.map((row) => escapeMarkup(formatRow(row))),
    range: [indexedRows.length - 0.4, -0.6],
    automargin: true,
    ticklabelstandoff: 8,
    fixedrange: true,
    showgrid: false,
    zeroline: false,
    ...attributes,
  });
  const pooledMarker = { color: ROLE_STYLES[role].color, symbol: "diamond-wide", size: 14 };
  drawFigure(containerId, {
    title,
    traces: [
      makeForestTrace(cohortRows, { color: "#444", symbol: "square", size: sizes, opacity: 1 }),
      { ...makeForestTrace(plottedRows.slice(cohortRows.length), pooledMarker), yaxis: "y2" },
    ],
    layout: {
      height: FOREST_MARGIN.t + FOREST_MARGIN.b + FOREST_ROW_HEIGHT * indexedRows.length,
      margin: FOREST_MARGIN,
      showlegend: false,
      xaxis: makeAxis(getEffectTitle(trait), { rangemode: "tozero", ...ZERO_LINE_STYLE }),
      yaxis: makeRowAxis((row) => `${truncateText(row.cohort, 20)} (${formatInteger(row.carriers)})`),
      yaxis2: makeRowAxis((row) => (row.beta == null ? "no estimate" : formatEffect(row)), {
        overlaying: "y",
        side: "right",
      }),
    },
    caption: formatForestCaption(first, flag),
  });
}

/**
 * Replace the forest plots in the element `containerId`. A menu chooses among them if they exceed one page.
 * @param {string} containerId
 * @param {{title: string, trait: Object, role: string, flag: ?string, rows: ?Object[]}[]} forests `rows` has an
 *   entry for each cohort, and is undefined if the page does not embed them.
 */
function showForestPlots(containerId, forests) {
  clearFigure(containerId);
  const embeddedForests = forests.filter((forest) => forest.rows);
  if (embeddedForests.length === 0) return;
  const pages = [];
  for (let start = 0; start < embeddedForests.length; start += FORESTS_PER_PAGE) {
    pages.push(embeddedForests.slice(start, start + FORESTS_PER_PAGE));
  }
  const cellIds = pages[0].map((_, index) => `${containerId}-${index}`);
  const drawPage = (page) => {
    cellIds.forEach(clearFigure);
    page.forEach((forest, index) => drawForestPlot(cellIds[index], forest));
  };

  const pageSelect = createElement("select", { ariaLabel: "Forest plots", hidden: pages.length < 2 });
  const formatPageName = (page, index) => {
    const firstNumber = index * FORESTS_PER_PAGE + 1;
    return `${firstNumber} to ${firstNumber + page.length - 1} of ${formatInteger(embeddedForests.length)}`;
  };
  setOptions(pageSelect, pages.map(formatPageName));
  pageSelect.onchange = () => drawPage(pages[pageSelect.value]);
  const omittedCount = forests.length - embeddedForests.length;
  const note = omittedCount ? ` ${formatInteger(omittedCount)} more are not drawn: see the .cohorts.tsv file.` : "";
  const container = getElement(containerId);
  container.append(
    createElement("h3", {}, "Effects by cohort ", pageSelect, createElement("span", { className: "note" }, note)),
    createElement("div", { className: "forests" }, ...cellIds.map((id) => createElement("div", { id }))),
  );
  container.hidden = false;
  drawPage(pages[0]);
}
