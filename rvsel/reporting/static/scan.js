// The genome-wide sections: the Manhattan and QQ plots, the locus map, and the tables of traits, loci and regions.

// Adjacent contigs alternate between these; `shade` is an index into them.
const CONTIG_COLORS = ["#4a5565", "#a3acb9"];
const SIGNIFICANT_MARKER = { color: "#E69F00", symbol: "diamond", size: 9, line: { color: "#5c3f00", width: 1 } };
const MAX_GENE_LABELS = 12;
const MAX_GENE_LABEL_CANDIDATES = 100;
// CCRS has no p-value in a region that fails the screen, which is then plotted at p = 1.
const IS_SCREENED_CCRS = reportData.command === "ccrs" && reportData.is_screened;
const CONDITIONING_NOTE = "The p-values of SKAT and the burden ignore outside signals; the others allow for them.";

const contigsByName = new Map(
  decodeRows(reportData.contigs).map((contig, index) => [contig.chrom, { ...contig, shade: index % 2 }]),
);
// For each trait, its embedded regions in order of increasing p-value.
const regionsByTrait = reportData.traits.map((trait) => decodeTraitRows(trait, trait.rows));
// A locus's `height` is the -log10 of its smallest p-value.
const significantLoci = reportData.traits
  .flatMap((trait) => decodeTraitRows(trait, trait.loci))
  .sort((first, second) => second.height - first.height);

/** Decode `columns` as `decodeRows` does, and add the name of `trait` to each row. */
function decodeTraitRows(trait, columns) {
  return decodeRows(columns).map((row) => Object.assign(row, { trait: trait.name }));
}

/** Return whether a region has q < 0.05. */
function isSignificant(region) {
  return region.significant;
}

/** Return the midpoint of a region on the axis of concatenated contigs. */
function getGenomePosition(region) {
  return contigsByName.get(region.chrom).offset + getMidpoint(region);
}

/** Return the -log10 of a region's primary p-value, or 0 if it has none. */
function getPrimaryNegLog10P(region) {
  return region[PRIMARY_TEST] ?? 0;
}

// Figures

function makeGenomeAxis() {
  const contigs = [...contigsByName.values()];
  const left = contigs[0].left;
  const right = contigs.at(-1).right;
  const width = right - left;
  const range = [left - 0.01 * width - 1, right + 0.01 * width + 1];
  if (contigs.length === 1) return makePositionAxis(contigs[0].chrom, { range });

  const tickvals = [];
  const ticktext = [];
  for (const contig of contigs) {
    const center = (contig.left + contig.right) / 2;
    const label = truncateText(contig.chrom.replace(/^chr/i, ""), 12);
    const labelWidth = 0.012 * Math.max(2, label.length) * width;
    const overlapsPreviousLabel = tickvals.length > 0 && center - tickvals.at(-1) < labelWidth;
    if (overlapsPreviousLabel) continue;
    tickvals.push(center);
    ticktext.push(escapeMarkup(label));
  }
  return makeAxis("Chromosome", { range, tickvals, ticktext, tickangle: 0, tickfont: { size: 11 } });
}

/** Return the traces of the regions that have no marker: each vertical bar spans the p-values of one genomic bin. */
function makeBinnedTraces(barColumns, maxNegLog10P) {
  const { count: binCount, x, low, high, shade } = barColumns;
  const bars = decodeRows({ x, low, high, shade });
  // The padding keeps a bar visible if its two ends are equal.
  const padding = 0.006 * maxNegLog10P;
  const width = Math.min(5, 1 + 800 / binCount);
  return CONTIG_COLORS.map((color, colorIndex) => {
    const coloredBars = bars.filter((bar) => bar.shade === colorIndex);
    const xValues = coloredBars.flatMap((bar) => [bar.x, bar.x, null]);
    const yValues = coloredBars.flatMap((bar) => [bar.low - padding, bar.high + padding, null]);
    return makeLineTrace(xValues, yValues, { color, width }, { showlegend: false });
  });
}

/** Return Plotly shapes for those significance thresholds that `trait` has: Bonferroni, then permutation. */
function makeThresholdLines(trait) {
  const thresholds = [
    { pValue: trait.bonferroni, name: "Bonferroni", dash: "dash" },
    { pValue: trait.family_wise_threshold, name: "Permutation", dash: "dot" },
  ];
  return thresholds
    .filter(({ pValue }) => pValue)
    .map(({ pValue, name, dash }) => makeHorizontalLine(-Math.log10(pValue), name, dash));
}

/** Return the `xanchor` that keeps a label at `x` within the axis range. */
function chooseLabelAnchor(x, [left, right]) {
  const margin = 0.04 * (right - left);
  if (x < left + margin) return "left";
  if (x > right - margin) return "right";
  return "center";
}

/** Return Plotly annotations that name the most significant genes, omitting labels that would overlap. */
function makeGeneLabels(significantRegions, maxNegLog10P, xRange) {
  const width = xRange[1] - xRange[0];
  const points = significantRegions.map((row) => ({
    name: row.region,
    x: getGenomePosition(row),
    y: row[PRIMARY_TEST],
  }));
  const labelledPoints = [];
  for (const point of points.slice(0, MAX_GENE_LABEL_CANDIDATES)) {
    if (labelledPoints.length >= MAX_GENE_LABELS) break;
    const { name, x, y } = point;
    const isUnderLabel = (other) =>
      other.y > y && other.y < y + 0.1 * maxNegLog10P && Math.abs(other.x - x) < 0.035 * width;
    const overlapsLabel = (other) =>
      Math.abs(other.x - x) < 0.09 * width && Math.abs(other.y - y) < 0.07 * maxNegLog10P;
    if (labelledPoints.length > 0 && points.some(isUnderLabel)) continue;
    if (labelledPoints.some((other) => other.name === name || overlapsLabel(other))) continue;
    labelledPoints.push(point);
  }
  return labelledPoints.map(({ name, x, y }) => ({
    x,
    y,
    text: escapeMarkup(truncateText(name, 16)),
    showarrow: false,
    yshift: 14,
    xanchor: chooseLabelAnchor(x, xRange),
  }));
}

/** Return a Manhattan trace of `regions`, whose `customdata` are their indexes among the top regions. */
function makeRegionTrace(regions, attributes) {
  const getLabel = (region) =>
    formatHoverText(
      formatRegionName(region),
      `p = ${formatPValue(getPrimaryNegLog10P(region))}, q = ${formatPValue(region.q_value)}`,
    );
  const accessors = { getX: getGenomePosition, getY: getPrimaryNegLog10P, getLabel };
  return makeScatterTrace(regions, accessors, { customdata: regions.map(findTopRegionIndex), ...attributes });
}

function formatManhattanCaption(trait, markerCount) {
  const sentences = [`${formatCount(trait.n_tested, reportData.has_masks ? "test" : REGION_NOUN)}.`];
  if (trait.n_tested > markerCount) {
    sentences.push(`The best ${formatInteger(markerCount)} are points, and the rest are bars that span them.`);
  }
  if (IS_SCREENED_CCRS) sentences.push("Those that the screen stopped lie at 0.");
  sentences.push("Drag to zoom, and click a top region to open it.");
  return sentences.join(" ");
}

function drawManhattanPlot(traitIndex) {
  const trait = reportData.traits[traitIndex];
  const regions = regionsByTrait[traitIndex].slice(0, trait.n_markers);
  const significantRegions = regions.filter(isSignificant);
  const thresholdLines = makeThresholdLines(trait);
  const maxNegLog10P = Math.max(getPrimaryNegLog10P(regions[0]), ...thresholdLines.map((line) => line.y0));
  const xaxis = makeGenomeAxis();
  const markerSize = regions.length > 300 ? 4 : 7;
  const nonSignificantTraces = CONTIG_COLORS.map((color, colorIndex) => {
    const coloredRegions = regions.filter(
      (region) => !region.significant && contigsByName.get(region.chrom).shade === colorIndex,
    );
    return makeRegionTrace(coloredRegions, { marker: { color, size: markerSize }, showlegend: false });
  });
  drawFigure("manhattan", {
    title: `${truncateText(trait.name)}: ${reportData.tests[PRIMARY_TEST]} along the genome`,
    traces: [
      ...makeBinnedTraces(trait.bars, maxNegLog10P),
      ...nonSignificantTraces,
      makeRegionTrace(significantRegions, { marker: SIGNIFICANT_MARKER, name: "q &lt; 0.05" }),
    ],
    layout: {
      xaxis,
      shapes: thresholdLines,
      yaxis: makeAxis(NEG_LOG10_P_LABEL, { range: [-0.02 * maxNegLog10P, 1.12 * maxNegLog10P] }),
      annotations: reportData.has_windows ? [] : makeGeneLabels(significantRegions, maxNegLog10P, xaxis.range),
    },
    caption: formatManhattanCaption(trait, regions.length),
    onPointClick: navigateToTopRegion,
  });
}

function formatQqCaption(trait) {
  const subject = reportData.is_fine_mapped ? "Inflation of SKAT given the outside signals" : "Inflation of SKAT";
  const sentences = [
    trait.inflation == null ? "Too few tests to judge inflation." : `${subject}: ${trait.inflation.toFixed(2)}.`,
    "The band holds 95% for independent tests.",
  ];
  if (reportData.is_fine_mapped && !reportData.min_cell) sentences.push(CONDITIONING_NOTE);
  if (IS_SCREENED_CCRS) sentences.push("CCRS counts as 1 where the screen stopped it.");
  const withheldCount = trait.n_with_withheld - trait.n_tested;
  if (withheldCount) {
    const withheldTests = formatCount(withheldCount, "withheld test");
    sentences.push(`It lacks ${withheldTests}, so it may look more inflated than the run is.`);
  }
  return sentences.join(" ");
}

function drawQqPlot(traitIndex) {
  const trait = reportData.traits[traitIndex];
  const { expected, band, observed } = trait.qq;
  const [lowerBound, upperBound] = band;
  const testTraces = Object.entries(observed).map(([test, observedValues]) => ({
    type: "scatter",
    mode: "markers",
    x: expected,
    y: observedValues,
    hoverinfo: "name+x+y",
    ...getTestStyle(test, 5),
  }));
  // The legend wraps after three entries, and each further row needs a larger top margin.
  const extraLegendRowCount = Math.floor((testTraces.length - 1) / 3);
  drawFigure("qq", {
    title: `${truncateText(trait.name, 18)}: QQ plot`,
    traces: [
      makeLineTrace(expected, lowerBound, { width: 0 }, { showlegend: false }),
      makeLineTrace(expected, upperBound, { width: 0 }, { showlegend: false, fill: "tonexty", fillcolor: "#e3e7ec" }),
      makeLineTrace(expected, expected, { color: "#666", width: 1 }, { showlegend: false }),
      ...testTraces,
    ],
    layout: {
      xaxis: makeAxis(`Expected ${NEG_LOG10_P_LABEL}`, { rangemode: "tozero" }),
      yaxis: makeAxis(`Observed ${NEG_LOG10_P_LABEL}`, { rangemode: "tozero" }),
      margin: { l: 64, r: 12, t: 72 + 19 * extraLegendRowCount, b: 56 },
    },
    caption: formatQqCaption(trait),
  });
}

/** Select the trait at `traitIndex` in `reportData.traits`, and draw its Manhattan and QQ plots. */
function showTrait(traitIndex) {
  getElement("trait-choice").value = traitIndex;
  if (reportData.traits[traitIndex].n_tested === 0) {
    clearFigure("manhattan");
    clearFigure("qq");
    return;
  }
  drawManhattanPlot(traitIndex);
  drawQqPlot(traitIndex);
}

/** Draw the significant loci along the genome, with one row for each trait that has any. */
function drawLocusMap() {
  const traitNames = reportData.traits.filter((trait) => trait.n_loci > 0).map((trait) => trait.name);
  const accessors = {
    getX: getGenomePosition,
    getY: (locus) => traitNames.indexOf(locus.trait),
    getLabel: (locus) => formatHoverText(locus.trait, formatRegionName(locus), `p = ${formatPValue(locus.height)}`),
  };
  const markerSizes = significantLoci.map((locus) => Math.min(18, 5 + 2 * Math.sqrt(locus.height)));
  const trace = makeScatterTrace(significantLoci, accessors, {
    marker: { ...SIGNIFICANT_MARKER, size: markerSizes, opacity: 1 },
    customdata: significantLoci.map(findTopRegionIndex),
  });
  const rowHeight = Math.max(16, Math.min(28, 500 / traitNames.length));
  drawFigure("locus-map", {
    title: "Significant loci by trait",
    traces: [trace],
    layout: {
      xaxis: makeGenomeAxis(),
      yaxis: makeAxis("", {
        tickvals: [...traitNames.keys()],
        ticktext: traitNames.map((name) => escapeMarkup(truncateText(name, 28))),
        automargin: true,
        range: [traitNames.length - 0.5, -0.5],
        ...GRID_STYLE,
      }),
      height: 110 + rowHeight * traitNames.length,
      margin: { l: 72, r: 36, t: 40, b: 56 },
      showlegend: false,
    },
    caption: "A larger mark is a smaller p-value. Traits without a locus are left out.",
    onPointClick: navigateToTopRegion,
  });
}

// Tables

// A column that does not apply to the run is `false`, which `showTable` omits.
const TRAIT_COLUMN = reportData.traits.length > 1 && makeTextColumn("Trait", "trait");
const MASK_COLUMN = reportData.has_masks && makeTextColumn("Mask", "mask");
const INTERVAL_COLUMN = {
  title: "Place",
  getValue: (region) => `${region.chrom}:${region.start}-${region.end}`,
  formatValue: (_, region) => formatInterval(region),
};
const Q_VALUE_COLUMN = makePValueColumn("q", "q_value", "False discovery rate at this p-value, within the trait");
const SELECTED_COUNT_COLUMN = makeNumberColumn(
  "Selected",
  "n_selected",
  formatInteger,
  "Selected variants; twins count once",
);
const STATISTIC_COLUMNS = [
  makeNumberColumn("Variants", "n_variants", formatInteger),
  ...Object.entries(reportData.tests).map(([test, testName]) => makePValueColumn(`p ${testName}`, test)),
  Q_VALUE_COLUMN,
  makePValueColumn("p gene", "p_gene", "The region's masks combined"),
  makePValueColumn("p family-wise", "p_family", "From the permutations"),
  reportData.command !== "test" && SELECTED_COUNT_COLUMN,
  makeEnumColumn("Status", "status"),
  makeTextColumn("Explained by", "explained_by", { tooltip: "The outside signals that change its p-value" }),
];

/** Return the link that shows `region` in detail, or null if it is not a top region. */
function getTopRegionLink(region) {
  const index = findTopRegionIndex(region);
  return index >= 0 ? { href: "#top", onclick: () => showTopRegion(index) } : null;
}

function sumOverTraits(field) {
  return reportData.traits.reduce((sum, trait) => sum + trait[field], 0);
}

function formatInflation(inflation, trait) {
  return trait.is_inflated ? `${inflation.toFixed(2)} (high)` : inflation.toFixed(2);
}

/** Show one row for each trait, in order of the p-value of its best region. */
function showTraitTable() {
  const rows = reportData.traits.map((trait, index) => ({ ...trait, index, bestRegion: regionsByTrait[index][0] }));
  const getBestNegLog10P = (row) => row.bestRegion?.[PRIMARY_TEST];
  rows.sort((first, second) => (getBestNegLog10P(second) ?? 0) - (getBestNegLog10P(first) ?? 0));
  showTable("trait-table", {
    rows,
    columns: [
      makeTextColumn("Trait", "name", { getLink: (row) => ({ href: "#scan", onclick: () => showTrait(row.index) }) }),
      makeTextColumn("Cohort", "cohort"),
      makeNumberColumn(reportData.min_cell ? "Shown" : "Tested", "n_tested", formatInteger),
      makeNumberColumn("Significant", "n_significant", formatInteger),
      makeNumberColumn("Loci", "n_loci", formatInteger),
      makeNumberColumn("Signals", "n_signals", formatInteger),
      makeNumberColumn("Inflation", "inflation", formatInflation),
      {
        title: "Best region",
        getValue: (row) => row.bestRegion?.region,
        getLink: (row) => row.bestRegion && getTopRegionLink(row.bestRegion),
      },
      { ...makePValueColumn("Best p"), getValue: getBestNegLog10P },
    ],
    note: "Click a trait for its plots.",
    isHighlighted: (row) => row.n_significant > 0,
  });
}

/** List the regions of a locus or a signal from `firstIndex`, or return null if there are none. */
function formatRegionNames({ names, n_regions: regionCount }, firstIndex) {
  let text = names.slice(firstIndex).join(", ");
  if (regionCount > names.length) text += ", \u2026";
  return text || null;
}

/** Show one row for each significant locus of each trait. */
function showLocusTable() {
  const totalCount = sumOverTraits("n_loci");
  const sentences = [
    `Significant ${REGION_NOUN}s that overlap make one locus.`,
    reportData.is_fine_mapped
      ? "Each is judged given the signals outside it."
      : "Nearby loci may share a signal: --condition can tell.",
  ];
  if (totalCount > significantLoci.length) sentences.push(`These are the best of ${formatInteger(totalCount)}.`);
  const membersColumn = reportData.has_windows
    ? makeNumberColumn("Windows", "n_regions", formatInteger)
    : { title: "Overlaps", getValue: (locus) => formatRegionNames(locus, 1) };
  showTable("locus-table", {
    rows: significantLoci,
    columns: [
      TRAIT_COLUMN,
      makeTextColumn(`Best ${REGION_NOUN}`, "region", { getLink: getTopRegionLink }),
      MASK_COLUMN,
      { ...INTERVAL_COLUMN, title: "Locus" },
      membersColumn,
      makePValueColumn(`p ${reportData.tests[PRIMARY_TEST]}`, "height"),
      Q_VALUE_COLUMN,
      SELECTED_COUNT_COLUMN,
    ],
    note: sentences.join(" "),
  });
}

/** Show the embedded regions of all traits in order of increasing p-value, with the untested ones last. */
function showRegionTable() {
  const rows = regionsByTrait.flat();
  rows.sort((first, second) => (second[PRIMARY_TEST] ?? -1) - (first[PRIMARY_TEST] ?? -1));
  const totalCount = sumOverTraits("n_rows");
  const sentences = ["Shaded rows have q < 0.05.", "Search by name, or by chrom:position."];
  if (reportData.is_fine_mapped) sentences.push(CONDITIONING_NOTE);
  if (totalCount > rows.length) {
    const qualifier = reportData.traits.length > 1 ? ", taken trait by trait" : "";
    const fileSuffix = reportData.min_cell ? ".export.regions.tsv" : ".regions.tsv";
    const totalText = formatInteger(totalCount);
    sentences.unshift(`These are the best of ${totalText}${qualifier}; the ${fileSuffix} file has all.`);
  }
  showTable("region-table", {
    rows,
    columns: [
      TRAIT_COLUMN,
      makeTextColumn("Region", "region", { getLink: getTopRegionLink }),
      MASK_COLUMN,
      !reportData.has_windows && INTERVAL_COLUMN,
      ...STATISTIC_COLUMNS,
    ],
    note: sentences.join(" "),
    isHighlighted: isSignificant,
  });
}
