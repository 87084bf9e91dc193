// The entry point: shows or hides each section, and fills those that are visible.

// False if every trait has at most one tested region, which leaves nothing to plot along the genome.
const IS_SCAN = reportData.traits.some((trait) => trait.n_tested > 1);

/** Show or hide the section `sectionId` and its navigation link. `initializeContent` runs only if it is visible. */
function initializeSection(sectionId, isVisible, initializeContent) {
  for (const element of document.querySelectorAll(`#${sectionId}, nav a[href="#${sectionId}"]`)) {
    element.hidden = !isVisible;
  }
  if (isVisible) initializeContent();
}

function initializeLoci() {
  const traitsWithLoci = reportData.traits.filter((trait) => trait.n_loci > 0);
  if (IS_SCAN && traitsWithLoci.length > 1) drawLocusMap();
  showLocusTable();
}

function initializeSignals() {
  showSignalTable();
  showSignalForests();
}

function initializeScan() {
  const traitSelect = getElement("trait-choice");
  const labels = reportData.traits.map(
    (trait) => `${truncateText(trait.name)} (${formatCount(trait.n_loci, "locus", "loci")})`,
  );
  setOptions(traitSelect, labels);
  traitSelect.hidden = reportData.traits.length < 2;
  traitSelect.onchange = () => showTrait(Number(traitSelect.value));
  showTrait(topRegions[0]?.traitIndex ?? 0);
}

function initializeTopRegions() {
  const regionSelect = getElement("top-choice");
  setOptions(regionSelect, topRegions.map(formatTopRegionTitle));
  regionSelect.onchange = () => showTopRegion(Number(regionSelect.value));
  getElement("top-previous").onclick = () => showTopRegion(Number(regionSelect.value) - 1);
  getElement("top-next").onclick = () => showTopRegion(Number(regionSelect.value) + 1);
  getElement("rule-choice").onchange = renderTopRegion;
  getElement("even").onchange = renderTopRegion;
  showTopRegion(0);
}

function initializePage() {
  const minLocusCount = IS_SCAN ? 1 : 2;
  const hasRegions = regionsByTrait.some((regions) => regions.length > 0);
  initializeSection("traits", reportData.traits.length > 1, showTraitTable);
  initializeSection("loci", significantLoci.length >= minLocusCount, initializeLoci);
  initializeSection("signals", independentSignals.length > 0, initializeSignals);
  initializeSection("scan", IS_SCAN, initializeScan);
  initializeSection("top", topRegions.length > 0, initializeTopRegions);
  initializeSection("regions", hasRegions, showRegionTable);
  enqueueRenderTask(() => {
    document.body.dataset.ready = "yes";
  });
}

initializePage();
