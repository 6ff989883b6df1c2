// Decisions on suggestions. An accepted pair leaves the lists of unmatched rows, as it does under --accept.
"use strict";

const UNDECIDED = "-";
const ACCEPTED = "y";
const REJECTED = "n";

// A spreadsheet would evaluate a formula, or convert 007, 1e3 or 3-4. It leaves text that starts with an apostrophe.
function formatField(text) {
  const isPlain = /^(-?(0|[1-9]\d{0,10})(\.\d{1,4})?|\d{4}-\d\d-\d\d)$/.test(text);
  const guarded = !isPlain && /^([=+\-@'\t\r\n]|\d[\d\s.,:/+eE-]*$)/.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]|^\s|\s$|^$/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
}

function saveCsv(fileName, rows) {
  // The byte-order mark tells Excel that the file is UTF-8.
  const lines = rows.map((row) => `${row.map(formatField).join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  createElement("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

class Review {
  constructor(data, table, sideTables) {
    Object.assign(this, data, { table, sideTables });
    this.decisions = this.loadDecisions();
    this.counter = createElement("span", { role: "status" });
    this.sideCounters = this.sides.map(() => createElement("b"));
    const createButton = (textContent, onclick) => createElement("button", { textContent, onclick });
    const createSide = (side, index) => {
      const item = createElement("span", { className: ["left", "right"][index] });
      const link = createElement("a", { href: ["#only-left", "#only-right"][index], textContent: side.heading });
      const button = createButton(localize("Save list", "목록 저장"), () => this.saveList(index));
      button.ariaLabel = `${button.textContent}: ${side.heading}`;
      if (!side.rows) {
        button.disabled = true;
        button.title = localize("This page lacks some rows. Save the decisions, and use --accept.", "행이 너무 많습니다. 결정을 저장한 뒤 --accept를 쓰세요.");
      }
      item.append(this.sideCounters[index], link, button);
      return item;
    };
    const bar = createElement("div", { className: "review" });
    const saveButton = createButton(localize("Save decisions", "결정 저장"), () => this.saveDecisions());
    const progress = createElement("span", { className: "suggestions" });
    progress.append(this.counter, saveButton);
    bar.append(...this.sides.map(createSide), progress);
    document.querySelector(".search").append(bar);

    const keys = localize(
      "Keys: Y accepts, N rejects, U clears, and ↑ and ↓ move. Press R to start.",
      "단축키: Y 수락, N 거절, U 취소, ↑ ↓ 이동. R을 누르면 시작합니다.",
    );
    table.section.querySelector(".aside").append(createElement("span", { className: "keys", textContent: ` ${keys}` }));
    table.drawRow = (row) => this.drawRow(row);
    table.body.addEventListener("keydown", (event) => this.handleKey(event));
    addEventListener("keydown", (event) => {
      if (event.code === "KeyR" && isShortcut(event)) {
        const rows = [...table.body.rows];
        (rows.find((node) => !node.className) ?? rows[0])?.querySelector("button").focus();
      }
    });
    addEventListener("storage", () => {
      this.decisions = this.loadDecisions();
      this.update();
    });
    table.draw();
    this.update();
  }

  // Storage may be disabled or full. The decisions then last until the page is closed.
  loadDecisions() {
    let stored = null;
    try {
      stored = localStorage.getItem(this.storageKey);
    } catch {}
    return this.suggestions.map((_, index) => stored?.[index] ?? UNDECIDED);
  }

  decide(index, decision) {
    if (decision === ACCEPTED) {
      // A row has one partner, so accepting one of several ambiguous pairs clears an accepted alternative.
      const [left, right] = this.suggestions[index].indices;
      this.suggestions.forEach(({ indices }, other) => {
        if (this.decisions[other] === ACCEPTED && (indices[0] === left || indices[1] === right)) {
          this.decisions[other] = UNDECIDED;
        }
      });
    }
    this.decisions[index] = decision;
    try {
      localStorage.setItem(this.storageKey, this.decisions.join(""));
    } catch {}
    this.update();
  }

  drawRow(row) {
    const decision = this.decisions[row.index];
    if (row.decision === decision) return;
    const choices = [[ACCEPTED, localize("Accept", "수락")], [REJECTED, localize("Reject", "거절")]];
    row.buttons ??= choices.map(([value, textContent]) => {
      const onclick = () => this.decide(row.index, row.decision === value ? UNDECIDED : value);
      return row.node.cells[0].appendChild(createElement("button", { value, textContent, onclick }));
    });
    row.decision = decision;
    row.node.className = { [ACCEPTED]: "accepted", [REJECTED]: "rejected" }[decision] ?? "";
    row.buttons.forEach((button) => (button.ariaPressed = button.value === decision));
  }

  handleKey(event) {
    const node = event.target.closest("tr");
    // The code of a key is the same under a Korean input method.
    const decision = { KeyY: ACCEPTED, KeyN: REJECTED, KeyU: UNDECIDED }[/^[a-z]$/i.test(event.key) ? `Key${event.key.toUpperCase()}` : event.code];
    if (!isShortcut(event) || !(decision || event.key === "ArrowDown" || event.key === "ArrowUp")) return;
    event.preventDefault();
    if (decision) this.decide(this.table.visibleRows[node.sectionRowIndex].index, decision);
    if (decision === UNDECIDED) return;
    if (event.key !== "ArrowUp" && !node.nextElementSibling) this.table.appendPage();
    (event.key === "ArrowUp" ? node.previousElementSibling : node.nextElementSibling)?.querySelector("button").focus();
  }

  // Returns the indices of the unmatched rows of a side that accepted pairs cover.
  findPairedRows(sideIndex) {
    const accepted = this.suggestions.filter((_, index) => this.decisions[index] === ACCEPTED);
    return new Set(accepted.map(({ indices }) => indices[sideIndex]));
  }

  update() {
    this.table.visibleRows.forEach((row) => this.drawRow(row));
    this.sides.forEach((side, index) => {
      const [pairedRows, table] = [this.findPairedRows(index), this.sideTables[index]];
      const count = formatGrouped(side.rowCount - pairedRows.size);
      this.sideCounters[index].textContent = table.section.querySelector(".total").textContent = count;
      table.hiddenIndices = pairedRows;
      table.draw();
    });
    const [accepted, rejected, undecided] = [ACCEPTED, REJECTED, UNDECIDED].map((value) =>
      formatGrouped(this.decisions.filter((decision) => decision === value).length),
    );
    this.counter.textContent = localize(
      `${accepted} accepted, ${rejected} rejected, ${undecided} undecided`,
      `수락 ${accepted}, 거절 ${rejected}, 미정 ${undecided}`,
    );
  }

  saveDecisions() {
    const earlier = this.earlierDecisions.map(({ identities, isAccepted }) => [...identities, isAccepted ? "yes" : "no"]);
    const answers = this.decisions.map((decision) => ({ [ACCEPTED]: "yes", [REJECTED]: "no" })[decision]);
    const current = this.suggestions.map(({ identities }, index) => [...identities, answers[index]]);
    saveCsv("decisions.csv", [["left", "right", "accept"], ...earlier, ...current.filter((row) => row[2])]);
  }

  saveList(sideIndex) {
    const [{ heading, header, rows }, pairedRows] = [this.sides[sideIndex], this.findPairedRows(sideIndex)];
    const remaining = rows.filter((_, index) => !pairedRows.has(index));
    saveCsv(`${heading.toLowerCase().replaceAll(" ", "-")}.csv`, header ? [header, ...remaining] : remaining);
  }
}

const findTable = (id) => tables.find((table) => table.section.id === id);
const reviewData = JSON.parse(document.getElementById("review-data").textContent);
new Review(reviewData, findTable("suggestions"), ["only-left", "only-right"].map(findTable));
