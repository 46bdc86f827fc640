// A click on a heading sorts its table, with empty cells last. The box above a table filters it.
const byText = new Intl.Collator(undefined, { numeric: true }).compare;
const toNumber = (text) => Number(text.replace("inf", "Infinity"));
const byNumber = (a, b) => toNumber(a) - toNumber(b) || 0;

for (const box of document.querySelectorAll(".table:has(table)")) {
  const body = box.querySelector("tbody");
  const headings = box.querySelectorAll("th");

  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const compare = heading.classList.contains("n") ? byNumber : byText;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    body.append(...[...body.rows].sort((...rows) => {
      const [a, b] = rows.map((row) => row.cells[column].textContent);
      return (a === "") - (b === "") || sign * compare(a, b);
    }));
  }));

  box.querySelector("input")?.addEventListener("input", (event) => {
    const words = event.target.value.toLowerCase().split(/\s+/);
    for (const row of body.rows) {
      const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
  });
}
