// Draws line numbers, colours and diagnostics behind a plain text box, and asks the server without leaving the page.
"use strict";

const box = document.querySelector(".code textarea");
const backdrop = document.querySelector(".code pre");
const form = box.form;
const button = (action) => form.querySelector(`button[value=${action}]`);

const TOKEN = /(?<comment>(?<=^|\s)#.*)|(?<key>(?<=^[\s-]*|[{,]\s*)(?:[\w.$-]+|"[^"]*")(?=:(?:\s|$)))|(?<text>"[^"]*"|'[^']*')|(?<figure>\b\d+(?:\.\d+)?\b)/g;
const PAUSE_MS = 500;
let pause;
let asked = 0;
let savedText = box.defaultValue;

function element(tag, className, text) {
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

function draw() {
  backdrop.replaceChildren(...box.value.split("\n").map(coloured));
  for (const diagnostic of document.querySelectorAll("#diagnostics [data-line]")) {
    backdrop.children[diagnostic.dataset.line - 1]?.classList.add(diagnostic.className);
  }
}

function goTo(diagnostic) {
  const before = box.value.split("\n").slice(0, diagnostic.dataset.line - 1);
  const place = before.reduce((sum, line) => sum + line.length + 1, 0) + Number(diagnostic.dataset.column) - 1;
  box.focus({ preventScroll: true });
  box.setSelectionRange(place, place);
  backdrop.children[diagnostic.dataset.line - 1]?.scrollIntoView({ block: "nearest" });
}

async function ask(action, parts) {
  const turn = ++asked;
  const body = new URLSearchParams([...new FormData(form), ["action", action]]);
  form.setAttribute("aria-busy", "true");
  const address = form.getAttribute("action");
  const answer = await fetch(address, { method: "POST", body, redirect: "manual" }).catch(() => null);
  // Only a save that went through is redirected.
  if (answer?.type === "opaqueredirect") {
    savedText = body.get("text");
    return location.assign(address);
  }
  const html = (await answer?.text()) ?? "";
  const page = new DOMParser().parseFromString(html, "text/html");
  const problem = page.querySelector("[role=alert]")?.textContent ?? "The console does not respond.";
  // A response about an older text is dropped, unless it reports a trial or a rejected save.
  for (const id of parts.filter((id) => turn === asked || id === "outcome" || action === "save")) {
    const fresh = page.getElementById(id)?.childNodes ?? [element("p", "problem", problem)];
    document.getElementById(id).replaceChildren(...fresh);
  }
  if (turn === asked) form.removeAttribute("aria-busy");
  draw();
}

box.addEventListener("input", () => {
  draw();
  clearTimeout(pause);
  if (button("lint")) pause = setTimeout(() => ask("lint", ["diagnostics"]), PAUSE_MS);
});

form.addEventListener("submit", (event) => {
  const action = event.submitter.value;
  clearTimeout(pause);
  if ("inPlace" in event.submitter.dataset) {
    event.preventDefault();
    ask(action, ["lint", "save"].includes(action) ? ["diagnostics"] : ["diagnostics", "outcome"]);
  } else if (action === "download") {
    event.preventDefault();
    const link = element("a", "", "");
    link.href = URL.createObjectURL(new Blob([box.value], { type: "application/yaml" }));
    link.download = decodeURIComponent(form.getAttribute("action").split("/").pop());
    link.click();
  } else {
    savedText = box.value;
  }
});

form.addEventListener("keydown", (event) => {
  const isSave = (event.ctrlKey || event.metaKey) && event.key === "s";
  // Enter in a one-line box would press the form's first button, which saves.
  const isTrial = event.key === "Enter" && event.target.name === "source";
  if (isSave || isTrial) {
    event.preventDefault();
    button(isSave ? "save" : "explain")?.click();
  }
});

form.addEventListener("click", (event) => {
  const diagnostic = event.target.closest("[data-line]");
  if (diagnostic) goTo(diagnostic);
});

addEventListener("beforeunload", (event) => {
  if (box.value !== savedText) event.preventDefault();
});

box.closest(".code").classList.add("drawn");
draw();
