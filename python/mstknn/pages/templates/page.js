// Searches and sorts all the rows that a table carries, and shows the first of them.
const PRINTED_ROWS = 20, LONGEST_ID = 60;
const byText = new Intl.Collator(undefined, { numeric: true }).compare;
const counted = (count) => count.toLocaleString("en");
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

// Finds AR in AR.211110_s_at and in ESR1/AR, but not in PARP1.
function wholeName(word) {
  const letter = String.raw`[\p{L}\p{N}]`;
  const edge = `(?:(?<!${letter})|(?!${letter}))`;
  return new RegExp(edge + word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&") + edge, "u");
}

// The rows that hold every word. If none does, A/B may be a pair named without its probes.
function matching(lines, query, isPartial) {
  function holding(words) {
    const patterns = isPartial ? [] : words.map(wholeName);
    const holds = (line) => words.every((word) => line.includes(word)) && patterns.every((pattern) => pattern.test(line));
    return [...lines.keys()].filter((row) => holds(lines[row]));
  }
  const found = holding(query.split(/\s+/));
  return found.length ? found : holding(query.split(/(?<=\w)\s*[-−/+*×]\s*(?=\w)|\s+/));
}

// Each id is a span, which paper does not break.
function cellContent(text, href) {
  const words = text.split(/( )/).map((word) => (word.length < 2 || word.length > LONGEST_ID ? word : element("span", { textContent: word })));
  if (!href) return words;
  const link = element("a", { href });
  link.append(...words);
  return [link];
}

// The address holds each table's filter and order, so that Back and bookmarks bring them back.
function remember(settings) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(settings)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  history.replaceState(null, "", address);
}

function enliven(box, index) {
  const [table, input, count, more, widen] = ["table", "input", "output", ".more", ".widen"].map((name) => box.querySelector(name));
  const { texts, numbers, addresses, others, total, step, cut } = JSON.parse(table.dataset.rows);
  const headings = table.querySelectorAll("th");
  const pattern = table.tBodies[0].rows[0].cloneNode(true);
  // A gene's id may be a number, so measurements are not searched.
  const names = texts.filter((_, place) => !place || !numbers[place]);
  const lines = texts[0].map((_, row) => [...names.map((column) => column[row]), others[row]].join(" ").toLowerCase());

  const [findKey, sortKey, partialKey] = ["find", "sort", "partial"].map((name) => `${name}${index + 1}`);
  const given = new URLSearchParams(location.search);
  input.value = given.get(findKey) ?? "";
  let sort = Number(given.get(sortKey)) || 0;  // A column from 1, negative if descending.
  let isPartial = given.has(partialKey);
  let most = step;

  function order(a, b) {
    const [text, number] = [texts[Math.abs(sort) - 1], numbers[Math.abs(sort) - 1]];
    if (!text) return a - b;
    const difference = number ? number[a] - number[b] : byText(text[a], text[b]);
    return !text[a] - !text[b] || Math.sign(sort) * difference;  // Empty cells come last.
  }

  function show(shown = most) {
    const query = input.value.trim().toLowerCase();
    const rows = matching(lines, query, isPartial).sort(order);
    table.tBodies[0].replaceChildren(...rows.slice(0, shown).map((row) => {
      const line = pattern.cloneNode(true);
      texts.forEach((column, place) => line.cells[place].firstChild.replaceChildren(...cellContent(column[row], addresses[place][row])));
      return line;
    }));
    headings.forEach((heading, place) => {
      if (Math.abs(sort) === place + 1) heading.setAttribute("aria-sort", sort > 0 ? "ascending" : "descending");
      else heading.removeAttribute("aria-sort");
    });
    more.hidden = rows.length <= shown;
    const further = query ? matching(lines, query, true).length - rows.length : 0;
    widen.hidden = further <= 0;
    widen.textContent = `Add ${counted(further)} with these letters in a longer name`;
    count.textContent = [
      query ? `${counted(rows.length)} of ${counted(lines.length)} rows match.` : `${counted(lines.length)} rows.`,
      more.hidden ? "" : `The first ${counted(shown)} are shown.`,
      total > lines.length ? `The other ${counted(total - lines.length)} are only in the file.` : "",
      cut,
    ].filter(Boolean).join(" ");
  }

  function change() {
    remember({ [findKey]: input.value, [sortKey]: sort, [partialKey]: isPartial });
    show();
  }

  headings.forEach((heading, place) => heading.addEventListener("click", () => {
    sort = sort === place + 1 ? -sort : place + 1;
    change();
  }));
  input.addEventListener("input", () => { most = step; isPartial = false; change(); });
  widen.addEventListener("click", () => { isPartial = true; change(); });
  more.addEventListener("click", () => { most *= 2; show(); });
  table.tBodies[0].addEventListener("click", (event) => event.target.closest("tr")?.classList.toggle("whole"));
  // Paper gets the first rows, unless the reader has searched or asked for more.
  window.addEventListener("beforeprint", () => show(input.value || most > step ? most : Math.min(step, PRINTED_ROWS)));
  window.addEventListener("afterprint", () => show());
  if (input.value || sort) unfold(box);
  show();
}

function unfold(part) {
  for (let fold = part?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
}

document.querySelectorAll(".table:has(table)").forEach(enliven);
document.querySelectorAll('nav a[href^="#section"]').forEach((link) => {
  link.addEventListener("click", () => unfold(document.querySelector(`${link.hash} h2`)));
});
// A table that is cut at a column's edge looks whole, and phones show no scroll bar.
const widths = new ResizeObserver((entries) => entries.forEach(({ target }) => {
  target.closest(".table").classList.toggle("overflowing", target.scrollWidth > target.clientWidth + 1);
}));
document.querySelectorAll(".rows").forEach((rows) => widths.observe(rows));
document.querySelectorAll(".picture").forEach((picture) => {
  picture.addEventListener("click", (event) => event.target.closest("a") || picture.classList.toggle("enlarged"));
});
