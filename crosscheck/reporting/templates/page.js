// Followed by script: a section may be closed, and in a notebook's frame "#..." leaves the page.
for (const link of document.querySelectorAll('a[href^="#"]')) {
  link.addEventListener("click", (event) => {
    const target = document.getElementById(link.getAttribute("href").slice(1));
    target.closest("details")?.setAttribute("open", "");
    if (window === window.top) return;
    event.preventDefault();
    target.scrollIntoView();
  });
}

for (const input of document.querySelectorAll("input[data-filters]")) {
  input.addEventListener("input", () => {
    const wanted = input.value.trim().toLowerCase();
    for (const row of document.getElementById(input.dataset.filters).tBodies[0].rows) {
      const text = `${row.cells[0].textContent} ${row.cells[1].textContent}`;
      row.hidden = !text.toLowerCase().includes(wanted);
    }
  });
}

const collator = new Intl.Collator("en", { numeric: true });

function sortRows(table, header) {
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const numeric = header.classList.contains("number");
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[header.cellIndex];
    const text = cell.dataset.sort ?? cell.textContent;
    return [numeric ? parseFloat(text.replaceAll(",", "")) : text, row];
  });
  keyed.sort(([a], [b]) => {
    if (!numeric) return sign * collator.compare(a, b);
    return isNaN(a) - isNaN(b) || sign * (a - b); // blanks last, either way
  });
  table.tBodies[0].replaceChildren(...keyed.map(([, row]) => row));
}

for (const table of document.querySelectorAll("table.sortable")) {
  for (const header of table.tHead.rows[0].cells) {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    header.addEventListener("click", () => sortRows(table, header));
  }
}
