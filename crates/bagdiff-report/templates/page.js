// Searching, sorting and paging. Without this script the page shows every row that it holds.
"use strict";

const PAGE = 100;
const collator = new Intl.Collator(undefined, { numeric: true });
const formatGrouped = (number) => number.toLocaleString("en");
// Leaves out case and accents, and splits Hangul so that a half-typed syllable matches.
const foldText = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

const localize = (english, korean) => (document.documentElement.lang === "ko" ? korean : english);
const isShortcut = (event) => !event.ctrlKey && !event.metaKey && !event.altKey && event.target.tagName !== "INPUT";

function createElement(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

class Table {
  constructor(section) {
    this.section = section;
    this.body = section.querySelector("tbody");
    this.rows = [...this.body.rows].map((node, index) => ({ node, index }));
    this.headers = [...section.querySelectorAll("th")];
    this.query = "";
    this.limit = PAGE;
    this.hiddenIndices = new Set();
    this.drawRow = () => {};

    this.headers.forEach((header, column) => {
      if (header.className === "answer") return;
      const button = createElement("button", { title: localize("Sort", "정렬"), onclick: () => this.sort(column) });
      button.append(...header.childNodes);
      header.append(button);
    });
    this.status = createElement("span", { role: "status" });
    this.more = createElement("button", {
      textContent: localize("Show more", "더 보기"),
      onclick: () => this.show(this.limit + Math.min(4 * this.limit, 10 * PAGE)),
    });
    section.appendChild(createElement("p", { className: "status" })).append(this.status, this.more);
    this.body.replaceChildren();
    this.show(PAGE);
  }

  findMatches() {
    const words = foldText(this.query).split(/\s+/).filter(Boolean);
    const listCells = (row) => [...row.node.cells].filter((cell) => cell.className !== "answer");
    const getText = (row) => (row.text ??= foldText(listCells(row).map((cell) => cell.textContent).join("\n")));
    const isMatch = (row) => !this.hiddenIndices.has(row.index) && words.every((word) => getText(row).includes(word));
    return this.rows.filter(isMatch);
  }

  draw(limit = this.limit) {
    const matches = this.findMatches();
    this.visibleRows = matches.slice(0, limit);
    this.visibleRows.forEach(this.drawRow);
    // Rows that stay are not detached, which keeps their layout and the focus.
    const nodes = new Set(this.visibleRows.map((row) => row.node));
    [...this.body.rows].forEach((node) => nodes.has(node) || node.remove());
    let next = this.body.firstElementChild;
    for (const node of nodes) {
      if (node === next) next = next.nextElementSibling;
      else this.body.insertBefore(node, next);
    }
    this.more.hidden = matches.length <= limit;
    const rowCount = this.rows.reduce((count, row) => count + !this.hiddenIndices.has(row.index), 0);
    const [found, all, shown] = [matches.length, rowCount, limit].map(formatGrouped);
    this.status.textContent = [
      this.query && localize(`${found} of ${all} match “${this.query}”.`, `“${this.query}”: ${all}건 중 ${found}건.`),
      matches.length > limit && localize(`Showing ${shown} of ${found}.`, `${found}건 중 ${shown}건 표시.`),
    ].filter(Boolean).join(" ");
  }

  appendPage() {
    this.show(this.limit + PAGE);
  }

  show(limit) {
    this.draw((this.limit = limit));
  }

  search(query) {
    this.query = query.trim();
    this.show(PAGE);
  }

  sort(column) {
    const sign = this.headers[column].ariaSort === "ascending" ? -1 : 1;
    this.headers.forEach((header) => header.removeAttribute("aria-sort"));
    this.headers[column].ariaSort = sign > 0 ? "ascending" : "descending";
    this.rows.forEach((row) => (row.key = row.node.cells[column].textContent));
    // The collator reads digits as numbers, but knows nothing of signs and decimal points.
    const numeric = this.rows.every((row) => Number.isFinite(Number(row.key)));
    const compare = (a, b) => (numeric && a - b) || collator.compare(a, b);
    this.rows.sort((a, b) => !a.key - !b.key || sign * compare(a.key, b.key) || a.index - b.index);
    this.show(this.limit);
  }
}

const tables = [...document.querySelectorAll("section")].map((section) => new Table(section));
document.documentElement.classList.remove("loading");

const search = document.querySelector("input");
search?.addEventListener("input", () => tables.forEach((table) => table.search(search.value)));
addEventListener("keydown", (event) => {
  if (search && event.key === "/" && event.target !== search && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
  }
});
addEventListener("beforeprint", () => tables.forEach((table) => table.draw(Infinity)));
addEventListener("afterprint", () => tables.forEach((table) => table.show(table.limit)));
