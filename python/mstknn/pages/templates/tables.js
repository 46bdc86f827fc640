// Searches and sorts all the rows that a table carries, and shows the first of them.
const byText = new Intl.Collator(undefined, { numeric: true }).compare;
const counted = (count) => count.toLocaleString("en");

// The rows that hold every word. If none does, A/B may be a pair named without its probes.
function matching(lines, query) {
  const holding = (words) => [...lines.keys()].filter((row) => words.every((word) => lines[row].includes(word)));
  const found = holding(query.split(/\s+/));
  return found.length ? found : holding(query.split(/\s+|(?<=\w)[-−/+*×](?=\w)/));
}

function enliven(box) {
  const [table, input, count, more] = ["table", "input", "output", ".search button"].map((name) => box.querySelector(name));
  const { texts, numbers, addresses, others, total, step } = JSON.parse(table.dataset.rows);
  const headings = table.querySelectorAll("th");
  const pattern = table.tBodies[0].rows[0].cloneNode(true);
  const lines = texts[0].map((_, row) => [...texts.map((column) => column[row]), others[row]].join(" ").toLowerCase());
  let order = (a, b) => a - b;
  let most = step;

  function show() {
    const query = input.value.trim().toLowerCase();
    const rows = matching(lines, query).sort(order);
    table.tBodies[0].replaceChildren(...rows.slice(0, most).map((row) => {
      const line = pattern.cloneNode(true);
      texts.forEach((column, place) => {
        const [text, href] = [column[row], addresses[place]?.[row]];
        line.cells[place].firstChild.replaceChildren(href ? Object.assign(document.createElement("a"), { text, href }) : text);
      });
      return line;
    }));
    more.hidden = rows.length <= most;
    count.textContent = [
      query ? `${counted(rows.length)} of ${counted(lines.length)} rows match.` : `${counted(lines.length)} rows.`,
      more.hidden ? "" : `The first ${counted(most)} are shown.`,
      total > lines.length ? `The other ${counted(total - lines.length)} are only in the file.` : "",
    ].join(" ").trim();
  }

  headings.forEach((heading, place) => heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const [text, number] = [texts[place], numbers[place]];
    const compare = number ? (a, b) => number[a] - number[b] : (a, b) => byText(text[a], text[b]);
    order = (a, b) => !text[a] - !text[b] || sign * compare(a, b);  // Empty cells come last.
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    show();
  }));
  input.addEventListener("input", () => { most = step; show(); });
  more.addEventListener("click", () => { most *= 2; show(); });
  table.tBodies[0].addEventListener("click", (event) => event.target.closest("tr")?.classList.toggle("whole"));
  show();
}

document.querySelectorAll(".table:has(table)").forEach(enliven);

// A link to a folded section opens it.
document.querySelectorAll('nav a[href^="#section"]').forEach((link) => link.addEventListener("click", () => {
  document.querySelector(`${link.hash} > details:first-child`)?.setAttribute("open", "");
}));
