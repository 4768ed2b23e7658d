// A heading that holds a button sorts the table's body: by the cells' data-value where they have one, else by text.
document.addEventListener("click", (event) => {
  const heading = event.target.closest("th button")?.closest("th");
  if (!heading) return;
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const compare = (a, b) => {
    if (!("value" in a.dataset)) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    const x = parseFloat(a.dataset.value), y = parseFloat(b.dataset.value);
    return isNaN(x) - isNaN(y) || sign * (x - y); // a missing value comes last either way
  };
  const body = heading.closest("table").tBodies[0], column = heading.cellIndex;
  body.append(...[...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column])));
});
