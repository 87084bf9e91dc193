// The table of independent signals.

// In order of increasing p-value.
const independentSignals = reportData.traits
  .flatMap((trait) => decodeTraitRows(trait, trait.signals))
  .sort((first, second) => second.p_value - first.p_value);

/** Show one row for each embedded signal of each trait. */
function showSignalTable() {
  const totalCount = sumOverTraits("n_signals");
  const sentences = ["The causal variant may be any of the 95% credible set, which the .signals.tsv file lists."];
  if (totalCount > independentSignals.length) sentences.push(`These are the best of ${formatInteger(totalCount)}.`);
  showTable("signal-table", {
    rows: independentSignals,
    columns: [
      TRAIT_COLUMN,
      makeTextColumn("Lead variant", "lead_variant"),
      { title: "ID", getValue: (signal) => (signal.id === signal.lead_variant ? null : signal.id) },
      makeTextColumn("Allele", "effect_allele", { tooltip: "The minor allele" }),
      makeTextColumn("Direction", "direction"),
      makeTextColumn("Class", "frequency_class"),
      makeNumberColumn("MAF", "maf", (maf) => maf.toPrecision(2)),
      makeNumberColumn("PIP", "pip", (pip) => pip.toFixed(2), "Probability that the lead or a twin is causal"),
      makePValueColumn("p alone", "p_value"),
      ...makeCohortTestColumns(),
      makeEnumColumn("Flag", "flag"),
      makeNumberColumn("Credible set", "set_size", formatInteger, "Number of variants, twins included"),
      { title: "Regions", getValue: (signal) => formatRegionNames(signal, 0) },
      makeNumberColumn("Explains", "n_explained", formatInteger, "Rows with the status explained that name this lead"),
    ],
    note: sentences.join(" "),
  });
}

/** Show the forest plot of each signal's lead variant, if the run is a meta-analysis. */
function showSignalForests() {
  const traitsByName = new Map(reportData.traits.map((trait) => [trait.name, trait]));
  const rowsByTrait = new Map(reportData.traits.map((trait) => [trait.name, groupCohortRows(trait.cohorts)]));
  const makeForest = (signal) => ({
    title: `${truncateText(signal.lead_variant, 30)} and ${truncateText(signal.trait, 30)}`,
    trait: traitsByName.get(signal.trait),
    role: signal.direction,
    flag: signal.flag,
    rows: rowsByTrait.get(signal.trait).get(signal.lead_variant),
  });
  showForestPlots("signal-forests", independentSignals.map(makeForest));
}
