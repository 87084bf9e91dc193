// The section of top regions: navigation between them, and the summary and tables of the current one.

// The entries of `reportData.top`, with `trait` resolved to its object and `region` decoded to a row.
const topRegions = reportData.top.map((entry) => {
  const trait = reportData.traits[entry.trait];
  const [region] = decodeTraitRows(trait, entry.region);
  return { ...entry, trait, traitIndex: entry.trait, region };
});
const topRegionIndexes = new Map(topRegions.map(({ region }, index) => [getRegionKey(region), index]));

function getRegionKey(row) {
  return JSON.stringify([row.trait, row.chrom, row.region, row.mask]);
}

/** Return the index in `topRegions` of a region or locus row, or -1 if it is not a top region. */
function findTopRegionIndex(row) {
  return topRegionIndexes.get(getRegionKey(row)) ?? -1;
}

/** Format the name, the trait and the primary p-value of an entry of `topRegions`. */
function formatTopRegionTitle({ region, trait }) {
  const regionName = truncateText(formatRegionName(region), 50);
  const title = `${regionName} and ${truncateText(trait.name)}: p = ${formatPValue(region[PRIMARY_TEST])}`;
  return region.significant ? title : `${title} (not significant)`;
}

/** Return whether the current selection rule selects `variant`. */
function isSelected(variant) {
  return variant.role !== "none";
}

/** Return the variants of `topRegion`, with the role, step and `p_without` that the rule at `ruleIndex` gives them. */
function decodeVariants(topRegion, ruleIndex) {
  // A variant's name is contig:pos:ref:alt, and the contig may itself contain colons.
  const positionOffset = topRegion.region.chrom.length + 1;
  const variants = decodeRows(topRegion.variants ?? {}).map((variant, index) => ({
    ...variant,
    role: "none",
    position: parseInt(variant.variant.slice(positionOffset)),
    positionRank: index + 1,
  }));
  for (const { variant: variantIndex, ...selectionFields } of decodeRows(topRegion.choices?.[ruleIndex] ?? {})) {
    Object.assign(variants[variantIndex], selectionFields);
  }
  return variants;
}

/** Return one row for each selection rule, or none if `topRegion` did not reach selection. */
function decodeSelections(topRegion) {
  return decodeRows(topRegion.rules ?? {});
}

function formatRuleName({ rule, lambda }) {
  if (rule === "fixed") return `lambda ${lambda}`;
  if (rule === "auto" && lambda != null) return `auto (nearest lambda ${formatDecimal(lambda)})`;
  return rule ?? "";
}

/** Order the selected variants first, by step, and the others by decreasing PIP. */
function compareVariants(first, second) {
  const stepOrder = (first.step ?? Infinity) - (second.step ?? Infinity);
  return isSelected(second) - isSelected(first) || stepOrder || (second.pip ?? 0) - (first.pip ?? 0);
}

function showVariantTable(variants) {
  const duplicateGroups = groupDuplicates(variants);
  // A duplicate group has the name of its first variant in the locus, so some of its variants may not be shown.
  const formatDuplicateGroup = (groupName, variant) => {
    if (variant.variant !== groupName) return groupName;
    const shownCount = duplicateGroups.get(groupName).length;
    return shownCount > 1 ? `first of ${shownCount} here` : "not shown here";
  };
  showTable("variant-table", {
    rows: [...variants].sort(compareVariants),
    columns: [
      makeTextColumn("Variant", "variant"),
      { title: "ID", getValue: (variant) => (variant.id === variant.variant ? null : variant.id) },
      makeTextColumn("Allele", "effect_allele", { tooltip: "The minor allele, whose effect is shown" }),
      { title: "Role", getValue: (variant) => (isSelected(variant) ? variant.role : null) },
      makeNumberColumn("Step", "step", formatInteger),
      makeNumberColumn("PIP", "pip", (pip) => pip.toFixed(2), "Probability of being causal"),
      makeNumberColumn("Effect (95% interval)", "beta", (_, variant) => formatEffect(variant)),
      makePValueColumn("p alone", "p_single"),
      makePValueColumn("p without", "p_without", "SKAT's p-value for the region without this variant"),
      ...makeCohortTestColumns(),
      makeNumberColumn("MAF", "maf", (maf) => maf.toPrecision(2)),
      makeNumberColumn("Carriers", "carriers", formatInteger),
      makeNumberColumn("Cases", "case_carriers", formatInteger),
      makeNumberColumn("Controls", "control_carriers", formatInteger),
      makeTextColumn("Twins", "twin_group", { formatValue: formatDuplicateGroup }),
      makeEnumColumn("Flag", "flag"),
    ],
    note: "Selected variants are shaded. Risk means that the minor allele raises the trait.",
    isHighlighted: isSelected,
  });
}

function showVariantForests({ trait, cohorts }, variants) {
  const rowsByVariant = groupCohortRows(cohorts);
  const makeForest = ({ variant, role, flag }) => {
    return { title: truncateText(variant, 50), trait, role, flag, rows: rowsByVariant.get(variant) };
  };
  showForestPlots("variant-forests", variants.filter(isSelected).sort(compareVariants).map(makeForest));
}

function showMaskTable(topRegion) {
  const hasSeveralTests = reportData.has_masks || reportData.command === "test";
  showTable("mask-table", {
    rows: hasSeveralTests ? decodeRows(topRegion.masks) : [],
    columns: [MASK_COLUMN, ...STATISTIC_COLUMNS],
    note: "Every test of this region.",
    isHighlighted: isSignificant,
  });
}

/** Count the selected `variants` that have `role`. Duplicates count once. */
function countSelected(variants, role) {
  const selectedVariants = variants.filter((variant) => variant.role === role);
  return new Set(selectedVariants.map((variant) => variant.twin_group ?? variant.variant)).size;
}

/** Return the sentences that describe `selection`, a row of a top region's `rules`. */
function describeSelection(selection, variants) {
  if (selection.n_selected === 0) return ["No variant was selected."];
  const riskCount = countSelected(variants, "risk");
  const protectiveCount = countSelected(variants, "protective");
  if (selection.n_selected == null) {
    return [`Selected among the variants whose effect is shown: ${riskCount} risk, ${protectiveCount} protective.`];
  }
  const omittedCount = selection.n_selected - riskCount - protectiveCount;
  let countText = `${riskCount} risk, ${protectiveCount} protective`;
  if (omittedCount) countText += `, and ${omittedCount} not shown`;

  const sentences = [`Selected: ${countText}.`];
  if (selection.expected_false != null) sentences.push(`Expected false calls: ${selection.expected_false.toFixed(1)}.`);
  const probability = selection.prob_associated;
  if (probability < 0.9) {
    const percentage = probability < 0.01 ? "under 1%" : `${Math.round(100 * probability)}%`;
    sentences.push(
      `The run puts the chance that this region is associated at ${percentage}, and the PIPs allow for that.`,
    );
  }
  return sentences;
}

/** Return the sentences that summarize `topRegion`. `selection` is undefined if it did not reach selection. */
function describeTopRegion(topRegion, variants, selection) {
  const { region } = topRegion;
  const sentences = [];
  if (!region.significant) sentences.push("Not significant: what follows may well be chance.");
  const testName = reportData.tests[PRIMARY_TEST];
  const statistics = `${testName} p = ${formatPValue(region[PRIMARY_TEST])}, q = ${formatPValue(region.q_value)}`;
  sentences.push(`${formatInterval(region)}, ${formatCount(region.n_variants, "variant")}: ${statistics}.`);
  if (region.explained_by) sentences.push(`That is given the signals at ${region.explained_by.replaceAll(",", ", ")}.`);

  if (region.status === "explained") {
    sentences.push("Signals outside it explain its association, so nothing was selected.");
  } else if (region.status === "screened_out") {
    sentences.push("It did not pass the screen, so nothing was selected.");
  } else if (region.status === "too_large" || region.status === "failed") {
    sentences.push(`Its status is ${region.status}.`);
  } else if (selection) {
    sentences.push(...describeSelection(selection, variants));
    if (reportData.min_cell) {
      const withheldCount = region.n_variants - topRegion.n_listed;
      sentences.push(`${formatInteger(withheldCount)} of the variants are withheld.`);
    }
    sentences.push(...topRegion.faults.map(capitalizeText));
  }
  return sentences;
}

/** Render the summary, the figures and the tables for the region, rule and spacing that the controls specify. */
function renderTopRegion() {
  const topRegion = topRegions[getElement("top-choice").value];
  const ruleIndex = Math.max(0, getElement("rule-choice").selectedIndex);
  const variants = decodeVariants(topRegion, ruleIndex);
  const selection = decodeSelections(topRegion)[ruleIndex];

  const summaryElement = getElement("top-summary");
  const needsCaution = !topRegion.region.significant || topRegion.faults?.length > 0;
  summaryElement.textContent = describeTopRegion(topRegion, variants, selection).join(" ");
  summaryElement.className = needsCaution ? "caution" : "";
  getElement("top-controls").hidden = variants.length === 0;

  // A figure that has nothing to show stays cleared.
  for (const containerId of ["variant-plot", "method-plot", "neighbour-plot"]) clearFigure(containerId);
  if (variants.length > 0) drawVariantPlot(topRegion, variants);
  showVariantForests(topRegion, variants);
  if (topRegion.path) drawForwardPath(topRegion, variants, selection);
  else drawCcrsLoadings(topRegion, variants);
  drawNeighbourPlot(topRegion);
  showMaskTable(topRegion);
  showVariantTable(variants);
}

/** Set the controls to `topRegions[index]`, keeping the reader's selection rule, and render that region. */
function showTopRegion(index) {
  const selections = decodeSelections(topRegions[index]);
  const ruleSelect = getElement("rule-choice");
  const ruleIndex = Math.max(0, ruleSelect.selectedIndex);
  setOptions(ruleSelect, selections.map(formatRuleName));
  ruleSelect.selectedIndex = ruleIndex;
  ruleSelect.parentElement.hidden = selections.length < 2;
  getElement("top-choice").value = index;
  getElement("top-previous").disabled = index === 0;
  getElement("top-next").disabled = index === topRegions.length - 1;
  renderTopRegion();
}

/** Show `topRegions[index]` and scroll to it. Does nothing for a clicked point whose index is -1 or undefined. */
function navigateToTopRegion(index) {
  if (index == null || index < 0) return;
  showTopRegion(index);
  getElement("top").scrollIntoView();
}
