// A click on a heading sorts its table, and a second click turns the order round.

const collator = new Intl.Collator("en", { numeric: true });

function sortBy(heading) {
  const table = heading.closest("table");
  const rows = [...table.tBodies[0].rows];
  const cell = (row) => row.cells[heading.cellIndex];
  const value = (row) => Number(cell(row).dataset.value ?? -Number.MAX_VALUE);
  const isNumeric = rows.some((row) => "value" in cell(row).dataset);
  const descends = heading.ariaSort ? heading.ariaSort === "ascending" : isNumeric;
  const compare = (a, b) => value(a) - value(b) || collator.compare(cell(a).textContent, cell(b).textContent);
  rows.sort((a, b) => (descends ? compare(b, a) : compare(a, b)));
  for (const row of rows) table.tBodies[0].append(row);
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = descends ? "descending" : "ascending";
}

for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}
