// A table with sorting, search and pagination.

const PAGE_SIZE = 15;
// A table of at most this many rows is shown on one page.
const MAX_UNPAGINATED_ROWS = 25;
const MIN_SEARCHABLE_ROWS = 6;
// A longer text may be cut off by the cell, and so is repeated in a tooltip.
const MAX_CELL_LENGTH_WITHOUT_TOOLTIP = 30;

const compareNaturally = new Intl.Collator("en", { numeric: true }).compare;

/**
 * @typedef {Object} Column
 * @property {string} title
 * @property {function(Object): *} getValue The value of a row, for sorting and search. Null gives a blank cell.
 * @property {function(*, Object): string} [formatValue] The text of a cell, from its value and its row.
 * @property {function(Object): ?{href: string, onclick: Function}} [getLink] The link of a row's cell, if it has one.
 * @property {string} [tooltip] Shown on the header.
 * @property {boolean} [isNumeric] The column is right-aligned, sorted numerically, and not searched.
 * @property {boolean} [isOrderReversed] The displayed number decreases as the value increases.
 */

/** Return a `Column` of the text in the rows' `field`. `properties` are further properties of the column. */
function makeTextColumn(title, field, properties) {
  return { title, getValue: makeAccessor(field), ...properties };
}

/** Return a `Column` of the numbers in the rows' `field`. */
function makeNumberColumn(title, field, formatValue, tooltip) {
  return { title, getValue: makeAccessor(field), formatValue, tooltip, isNumeric: true };
}

/** Return a `Column` of p-values, whose -log10 is in the rows' `field`. */
function makePValueColumn(title, field, tooltip) {
  return { ...makeNumberColumn(title, field, formatPValue, tooltip), isOrderReversed: true };
}

/** Return a `Column` of the enumeration values in the rows' `field`, with spaces in place of underscores. */
function makeEnumColumn(title, field) {
  return makeTextColumn(title, field, { formatValue: (value) => value.replaceAll("_", " ").replaceAll(",", ", ") });
}

function formatCell(column, row) {
  const value = column.getValue(row);
  if (value == null) return "";
  return column.formatValue ? column.formatValue(value, row) : String(value);
}

function getCellClass(column) {
  return column.isNumeric ? "number" : "";
}

function createCell(column, row) {
  const text = formatCell(column, row);
  const link = column.getLink?.(row);
  const content = link ? createElement("a", link, text) : text;
  const tooltip = text.length > MAX_CELL_LENGTH_WITHOUT_TOOLTIP ? text : "";
  return createElement("td", { className: getCellClass(column), title: tooltip }, content);
}

function createHeaderCell(column, onclick) {
  const button = createElement("button", { onclick }, column.title);
  return createElement("th", { className: getCellClass(column), title: column.tooltip ?? "", scope: "col" }, button);
}

function compareValues(column, first, second) {
  if (!column.isNumeric) return compareNaturally(first, second);
  return column.isOrderReversed ? second - first : first - second;
}

/** Return a copy of `rows`, sorted by `column`. Null values come last in both directions. */
function sortRows(rows, column, isAscending) {
  return [...rows].sort((firstRow, secondRow) => {
    const first = column.getValue(firstRow);
    const second = column.getValue(secondRow);
    if (first == null || second == null) return Number(first == null) - Number(second == null);
    const order = compareValues(column, first, second);
    return isAscending ? order : -order;
  });
}

function normalizeContig(contigName) {
  return contigName.toLowerCase().replace(/^chr/, "");
}

/** Return the contig and position of a search term such as 22:17,000,000, or null if it has another form. */
function parseCoordinate(term) {
  const match = term.replaceAll(",", "").match(/^(.+):(\d+)$/);
  return match && { contig: normalizeContig(match[1]), position: Number(match[2]) };
}

function containsCoordinate(row, { contig, position }) {
  if (!row.chrom || normalizeContig(row.chrom) !== contig) return false;
  return row.start <= position && position <= row.end;
}

/** Return a predicate: `term` occurs in one of `textColumns`, or is a coordinate within the row's interval. */
function makeTermFilter(term, textColumns) {
  const coordinate = parseCoordinate(term);
  return (row) => {
    if (coordinate && containsCoordinate(row, coordinate)) return true;
    return textColumns.some((column) => {
      const text = String(column.getValue(row) ?? "");
      return text.toLowerCase().includes(term);
    });
  };
}

/** Return the `rows` that match every whitespace-separated term of `query`, ignoring case. */
function searchRows(rows, columns, query) {
  const textColumns = columns.filter((column) => !column.isNumeric);
  const terms = query.toLowerCase().split(/\s+/).filter(Boolean);
  const termFilters = terms.map((term) => makeTermFilter(term, textColumns));
  return rows.filter((row) => termFilters.every((matchesTerm) => matchesTerm(row)));
}

/**
 * Replace the table in the element `containerId`, which is hidden if there are no rows.
 * @param {string} containerId
 * @param {Object} table
 * @param {Object[]} table.rows In their initial order.
 * @param {(Column|false)[]} table.columns False entries, and columns whose values are all null, are omitted.
 * @param {string} table.note Shown after the row count.
 * @param {function(Object): *} [table.isHighlighted] Truthy for the rows to shade.
 */
function showTable(containerId, { rows, columns, note, isHighlighted }) {
  const visibleColumns = columns.filter((column) => column && rows.some((row) => column.getValue(row) != null));
  const isPaginated = rows.length > MAX_UNPAGINATED_ROWS;
  const pageSize = isPaginated ? PAGE_SIZE : MAX_UNPAGINATED_ROWS;
  let sortedRows = rows;
  let matchingRows = rows;
  let pageOffset = 0;

  const searchInput = createElement("input", {
    type: "search",
    placeholder: "Search",
    ariaLabel: "Search",
    oninput: applySearch,
    hidden: rows.length < MIN_SEARCHABLE_ROWS,
  });
  const statusElement = createElement("span", { className: "note", role: "status" });
  const previousButton = createPageButton("Back", -pageSize);
  const nextButton = createPageButton("More", pageSize);
  const headerCells = visibleColumns.map((column, index) => createHeaderCell(column, () => sortByColumn(index)));
  const tableBody = createElement("tbody");

  function createPageButton(label, offsetChange) {
    return createElement("button", { hidden: !isPaginated, onclick: () => showPage(pageOffset + offsetChange) }, label);
  }

  function createRow(row) {
    const cells = visibleColumns.map((column) => createCell(column, row));
    return createElement("tr", { className: isHighlighted?.(row) ? "marked" : "" }, ...cells);
  }

  function sortByColumn(columnIndex) {
    const isAscending = headerCells[columnIndex].ariaSort !== "ascending";
    for (const headerCell of headerCells) headerCell.ariaSort = null;
    headerCells[columnIndex].ariaSort = isAscending ? "ascending" : "descending";
    sortedRows = sortRows(rows, visibleColumns[columnIndex], isAscending);
    applySearch();
  }

  function applySearch() {
    matchingRows = searchRows(sortedRows, visibleColumns, searchInput.value);
    showPage(0);
  }

  function showPage(offset) {
    pageOffset = offset;
    const pageRows = matchingRows.slice(offset, offset + pageSize);
    tableBody.replaceChildren(...pageRows.map(createRow));
    let countText = formatCount(matchingRows.length, "row");
    if (matchingRows.length > pageSize) {
      countText = `${formatInteger(offset + 1)}\u2013${formatInteger(offset + pageRows.length)} of ${countText}`;
    }
    statusElement.textContent = `${countText}. ${note}`;
    previousButton.disabled = offset === 0;
    nextButton.disabled = offset + pageSize >= matchingRows.length;
  }

  const tableHead = createElement("thead", {}, createElement("tr", {}, ...headerCells));
  const container = getElement(containerId);
  container.replaceChildren(
    createElement("div", { className: "toolbar" }, searchInput, statusElement, previousButton, nextButton),
    createElement("div", { className: "scroll" }, createElement("table", {}, tableHead, tableBody)),
  );
  container.hidden = rows.length === 0;
  showPage(0);
}
