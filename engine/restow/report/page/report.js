// Filters the items. Only a page of the matches is in the document, so a long report stays quick.
const [filter, words, shown, card, more] = ["filter", "words", "shown", "list", "more"].map((id) =>
  document.getElementById(id),
);

function start() {
  const list = card.querySelector("ul");
  const pageSize = Number(card.dataset.pageSize);
  const rows = [...card.querySelectorAll("li")].map((node) => ({ node, outcome: node.dataset.outcome }));
  const textOf = (row) => (row.text ??= row.node.textContent.toLowerCase());
  const number = (count) => count.toLocaleString("en");
  let matches = rows;

  function describe() {
    const count = list.childElementCount;
    const query = words.value.trim();
    shown.textContent =
      `${number(matches.length)} of ${number(rows.length)}` +
      (query ? ` found for “${query}”.` : ".") +
      (count < matches.length ? ` Showing the first ${number(count)}.` : "");
    card.hidden = !count;
    more.hidden = count === matches.length;
  }

  function page(from) {
    return matches.slice(from, from + pageSize).map((row) => row.node);
  }

  filter.addEventListener("input", () => {
    const wanted = words.value.toLowerCase().split(/\s+/).filter(Boolean);
    const outcomes = [...filter.querySelectorAll(":checked")].map((box) => box.value);
    matches = rows.filter(
      (row) => outcomes.includes(row.outcome) && wanted.every((word) => textOf(row).includes(word)),
    );
    list.replaceChildren(...page(0));
    describe();
  });

  more.addEventListener("click", () => {
    const nodes = page(list.childElementCount);
    list.append(...nodes);
    describe();
    // The keyboard carries on at the first new item, not below the last.
    nodes[0].tabIndex = -1;
    nodes[0].focus();
  });

  for (const fold of card.querySelectorAll(".rest")) fold.remove();
  filter.hidden = false;
  describe();
}

if (filter) start();
