// Makes a plain text box an editor: line numbers, colours and diagnostics behind it, and keys that indent.

export const box = document.querySelector(".code textarea");
export const button = (action) => box.form.querySelector(`button[value=${action}]:not([aria-hidden])`);
// Leaving the page asks first, unless the text is kept somewhere.
export const leaving = { isSafe: () => isSubmitted || box.value === box.defaultValue };

const TOKEN = /(?<comment>(?<=^|\s)#.*)|(?<key>(?<=^[\s-]*|[{,]\s*)(?:[\w.$-]+|"[^"]*")(?=:(?:\s|$)))|(?<text>"[^"]*"|'[^']*')|(?<figure>\b\d+(?:\.\d+)?\b)/g;
const INDENT = "  ";
const backdrop = document.querySelector(".code pre");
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

export function draw() {
  backdrop.replaceChildren(...box.value.split("\n").map(coloured));
  for (const diagnostic of document.querySelectorAll("#diagnostics [data-line]")) {
    backdrop.children[diagnostic.dataset.line - 1]?.classList.add(diagnostic.className);
  }
}

function showCursor() {
  const line = box.value.slice(0, box.selectionEnd).split("\n").length - 1;
  backdrop.children[line].scrollIntoView({ block: "nearest" });
}

// Unlike setting the value, execCommand can be undone. It may send an input event for each line.
function insert(text, start = box.selectionStart, end = box.selectionEnd) {
  box.focus({ preventScroll: true });
  box.setSelectionRange(start, end);
  isInserting = true;
  if (!document.execCommand("insertText", false, text)) box.setRangeText(text, start, end, "end");
  isInserting = false;
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

export function replaceText(text) {
  if (text === box.value) return;
  let same = 0;
  while (text[same] === box.value[same]) same++;
  const start = lineStart(same);
  insert(text.slice(start), start, box.value.length);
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
