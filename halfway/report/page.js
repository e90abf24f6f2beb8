for (const heading of document.querySelectorAll("table.sortable th")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const isText = heading.classList.contains("text");
    const order = heading.getAttribute("aria-sort");
    const ascending = order ? order === "descending" : isText || heading.cellIndex === 0;
    const sign = ascending ? 1 : -1;
    const compare = (first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
      if (isText) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
      // A missing figure comes last either way.
      const missing = (a.dataset.value === "") - (b.dataset.value === "");
      return missing || sign * (a.dataset.value - b.dataset.value);
    };
    for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    body.append(...[...body.rows].sort(compare));
  });
}
