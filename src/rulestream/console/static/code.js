// Makes a plain text box an editor: line numbers, colours and diagnostics behind it, and keys that indent.

export const box = document.querySelector(".code textarea");
export const button = (action) => box.form.querySelector(`button[value=${action}]:not([aria-hidden])`);
// Leaving the page asks first, unless the text is kept somewhere.
export const leaving = { isSafe: () => isSubmitted || box.value === box.defaultValue };

const TOKEN = /(?<comment>(?<=^|\s)#.*)|(?<key>(?<=^[\s-]*|[{,]\s*)(?:[\w.$-]+|"[^"]*")(?=:(?:\s|$)))|(?<text>"[^"]*"|'[^']*')|(?<figure>\b\d+(?:\.\d+)?\b)/g;
const INDENT = "  ";
const MOST_LINES_LAID_OUT = 50_000;
const lineCount = (text) => text.split("\n").length;
const backdrop = document.querySelector(".code pre");
let drawnLines = [];
let isSubmitted = false;
let isInserting = false;
let tabIndents = false;

export function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function coloured(line) {
  const row = element("div", "", "");
  let done = 0;
  for (const match of line.matchAll(TOKEN)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name]);
    row.append(line.slice(done, match.index), element("span", kind, match[0]));
    done = match.index + match[0].length;
  }
  row.append(line.slice(done) || (line ? "" : " "));
  return row;
}

// How many items two lists or texts share at their start, and how many others at their end.
function sharedEnds(old, now) {
  const most = Math.min(old.length, now.length);
  let [head, tail] = [0, 0];
  while (head < most && old[head] === now[head]) head++;
  while (head + tail < most && old.at(-1 - tail) === now.at(-1 - tail)) tail++;
  return [head, tail];
}

// Only the lines that have changed, so that typing in a long file stays quick.
export function draw() {
  const [lines, rows] = [box.value.split("\n"), [...backdrop.children]];
  const [head, tail] = sharedEnds(drawnLines, lines);
  for (const row of rows.slice(head, rows.length - tail)) row.remove();
  const added = lines.slice(head, lines.length - tail).map(coloured);
  if (head) rows[head - 1].after(...added);
  else backdrop.prepend(...added);
  drawnLines = lines;
  for (const row of backdrop.querySelectorAll(".fail, .warn")) row.className = "";
  for (const diagnostic of document.querySelectorAll("#diagnostics [data-line]")) {
    backdrop.children[diagnostic.dataset.line - 1]?.classList.add(diagnostic.className);
  }
}

function showCursor() {
  const line = lineCount(box.value.slice(0, box.selectionEnd)) - 1;
  backdrop.children[line].scrollIntoView({ block: "nearest" });
}

// Unlike setting the value, execCommand can be undone. But Chromium lays the page out for each line that it inserts.
function insert(text, start = box.selectionStart, end = box.selectionEnd) {
  box.focus({ preventScroll: true });
  box.setSelectionRange(start, end);
  isInserting = true;
  const isQuick = lineCount(text) * lineCount(box.value) < MOST_LINES_LAID_OUT;
  if (!(isQuick && document.execCommand("insertText", false, text))) box.setRangeText(text, start, end, "end");
  isInserting = false;
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

export function replaceText(text) {
  if (text === box.value) return;
  const [head, tail] = sharedEnds(box.value, text);
  const start = lineStart(head);
  // From and to the edge of a line, so that no character is cut in two.
  const kept = text.slice(text.length - tail).replace(/^[^\n]*/, "").length;
  insert(text.slice(start, text.length - kept), start, box.value.length - kept);
  box.setSelectionRange(start, start);
  showCursor();
}

function lineStart(place) {
  return box.value.slice(0, place).lastIndexOf("\n") + 1;
}

function indent(isBack) {
  const { selectionStart, selectionEnd, value } = box;
  if (!isBack && selectionStart === selectionEnd) return insert(INDENT);
  const start = lineStart(selectionStart);
  const end = `${value}\n`.indexOf("\n", Math.max(selectionStart, selectionEnd - 1));
  const lines = value.slice(start, end);
  const moved = isBack ? lines.replace(/^ {1,2}/gm, "") : lines.replace(/^(?=.)/gm, INDENT);
  if (moved === lines) return;
  insert(moved, start, end);
  const cursor = Math.max(start, selectionStart + moved.length - lines.length);
  if (selectionStart === selectionEnd) box.setSelectionRange(cursor, cursor);
  else box.setSelectionRange(start, start + moved.length);
}

function goTo(diagnostic) {
  const before = box.value.split("\n").slice(0, diagnostic.dataset.line - 1);
  const place = before.reduce((sum, line) => sum + line.length + 1, 0) + Number(diagnostic.dataset.column) - 1;
  box.focus({ preventScroll: true });
  box.setSelectionRange(place, place);
  showCursor();
}

box.addEventListener("input", (event) => {
  if (isInserting) return event.stopPropagation();
  tabIndents = true;
  draw();
});

// Someone who is only tabbing through the page is not held in the box.
box.addEventListener("pointerdown", () => (tabIndents = true));
box.addEventListener("blur", () => (tabIndents = false));
box.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.key === "Shift") return;
  if (event.key !== "Tab") tabIndents = event.key !== "Escape";
  if (event.key === "Tab" && tabIndents) {
    event.preventDefault();
    indent(event.shiftKey);
  } else if (event.key === "Enter") {
    event.preventDefault();
    insert(`\n${box.value.slice(lineStart(box.selectionStart), box.selectionStart).match(/^ */)[0]}`);
    showCursor();
  }
});

addEventListener("keydown", (event) => {
  if ((event.ctrlKey || event.metaKey) && event.key === "s") {
    event.preventDefault();
    button("save")?.click();
  }
});

box.form.addEventListener("submit", () => (isSubmitted = true));
box.form.addEventListener("click", (event) => {
  const diagnostic = event.target.closest("[data-line]");
  if (diagnostic) goTo(diagnostic);
});

addEventListener("beforeunload", (event) => {
  if (!leaving.isSafe()) event.preventDefault();
});

const keys = Object.assign(element("p", "keys", "Ctrl+S saves. Tab indents; Esc, then Tab, moves on."), { id: "keys" });
box.setAttribute("aria-describedby", keys.id);
box.closest(".code").after(keys);
box.closest(".code").classList.add("drawn");
draw();
