// Checks, tries and saves a file without leaving the page, and keeps the unsaved text in the browser.
import { box, button, draw, element, leaving, replaceText } from "./code.js";

const PAUSE_MS = 500;
const POLL_MS = 2000;
const form = box.form;
const fields = form.elements;
const address = form.getAttribute("action");
const part = (id) => document.getElementById(id);
const draftKey = `rulestream draft 1 ${part("stored").dataset.draft}`;
const shownParts = new Map();

let stored; // The file, as the server last showed it.
let original = null; // The text that `fields.base` stands for, if it is known.
let unanswered = null; // The text of a save that may or may not have happened.
let ownDraft = null; // What this tab put in the storage, which another tab may have replaced.
let remark = "";
let isLoggedOut = false;
let writes = Promise.resolve();
let writeCount = 0;
let trial = null;
let pause;

const hasChanges = () => box.value !== stored.text;
const isKept = () => JSON.parse(readDraft())?.text === box.value;

// Drafts

function readDraft() {
  try {
    return localStorage.getItem(draftKey);
  } catch {
    return null;
  }
}

function keepDraft() {
  const { base, note, rejection } = fields;
  const draft = { text: box.value, base: base.value, note: note?.value, rejection: rejection.value, original, unanswered };
  try {
    if (hasChanges() || unanswered !== null) localStorage.setItem(draftKey, (ownDraft = JSON.stringify(draft)));
    else if (readDraft() === ownDraft) localStorage.removeItem(draftKey);
  } catch {
    // The storage is full or turned off, so leaving the page will ask first.
  }
}

function restoreDraft() {
  const draft = JSON.parse((ownDraft = readDraft()));
  if (!draft || draft.text === box.value) return keepDraft();
  box.value = draft.text;
  fields.base.value = draft.base;
  fields.rejection.value = draft.rejection;
  if (fields.note) fields.note.value = draft.note ?? "";
  ({ original, unanswered } = draft);
  remark = "Your draft is restored.";
  part("diagnostics").replaceChildren();
  draw();
}

// What the page shows

function showState() {
  const rejection = fields.rejection.value;
  let [tone, title, detail] = remark === "Saved." ? ["pass", remark, ""] : ["skip", "No unsaved changes.", ""];
  if (rejection) [tone, title, detail] = ["fail", "Not saved.", rejection];
  else if (hasChanges()) [tone, title, detail] = ["warn", "Unsaved changes.", remark === "Saved." ? "" : remark];
  const state = part("state");
  const line = state.querySelector("p");
  state.className = tone;
  if (line.textContent !== `${title} ${detail}`) line.replaceChildren(element("b", "", title), ` ${detail}`);
  state.querySelector("[href='#conflict']").hidden = !part("conflict").firstChild;
  state.querySelector("[href='#problems']").hidden = isLoggedOut || !part("diagnostics").querySelector(".fail, .problem");
  part("login").hidden = !isLoggedOut;
  part("discard").hidden = !hasChanges() && !rejection;
  // A notice tells of the save that led to this page.
  if (tone !== "skip") document.querySelector("main > .notice")?.remove();
}

// A part that has not changed keeps its focus and its open details, and is not announced again.
function show(id, ...nodes) {
  const html = nodes.map((node) => node.outerHTML ?? node.textContent).join("");
  if (shownParts.get(id) !== html) part(id).replaceChildren(...nodes);
  shownParts.set(id, html);
}

function showAnswer(id, answer) {
  show(id, ...(answer.page?.getElementById(id).childNodes ?? [element("p", "problem", answer.problem)]));
}

function takeBase(page) {
  const file = page.getElementById("stored");
  const earlier = stored;
  stored = { text: file.content.textContent, etag: file.dataset.etag };
  fields.base.value = page.querySelector("[name=base]").value;
  if (fields.base.value === stored.etag) original = stored.text;
  if (unanswered === stored.text) [unanswered, fields.rejection.value] = [null, ""];
  if (earlier && earlier.etag !== stored.etag && trial?.action === "diff" && trial.isShown) outdateTrial();
}

// Requests

async function request(url, options) {
  try {
    const response = await fetch(url, { redirect: "manual", ...options });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return { page, isOk: response.ok, status: response.type === "opaqueredirect" ? 401 : response.status };
  } catch {
    return {};
  }
}

// Logging in again in another tab leaves this page with the token of the old session.
async function send(body) {
  const answer = await request(address, { method: "POST", body });
  if (answer.status !== 403) return answer;
  const { page } = await request(address);
  if (page?.getElementById("stored")?.dataset.draft !== part("stored").dataset.draft) return answer;
  body.set("csrf", page.querySelector("[name=csrf]").value);
  for (const token of document.querySelectorAll("[name=csrf]")) token.value = body.get("csrf");
  return request(address, { method: "POST", body });
}

async function post(action) {
  const body = new URLSearchParams([...new FormData(form), ["action", action], ["in_place", "true"]]);
  if (action === "merge" && original !== null) body.set("original", original);
  if (unanswered !== null) body.set("unanswered", unanswered);
  const text = box.value;
  if (action === "save" || action === "overwrite") {
    unanswered = text;
    keepDraft();
  }
  const { page, isOk, status } = await send(body);
  isLoggedOut = status === 401;
  if (page?.getElementById("stored")) return { page, isOk, text, note: body.get("note") };
  return { problem: problemOf(page, status) + (isKept() ? " Your draft is kept in this browser." : ""), text };
}

function problemOf(page, status) {
  if (status === 401) return "Your session has ended.";
  return page?.querySelector("[role=alert]")?.textContent ?? "The console does not respond.";
}

// What an answer says of an older text is dropped.
function showReview(answer) {
  if (answer.text === box.value) {
    showAnswer("diagnostics", answer);
    if (answer.page) showAnswer("conflict", answer);
  }
  if (fields.base.value === stored.etag) show("conflict");
  draw();
  showState();
}

async function check(action) {
  const mine = action === "lint" ? null : (trial = { action });
  let count;
  while (count !== writeCount) {
    count = writeCount;
    await writes;
  }
  const answer = await post(action);
  // The base that it was sent with is out of date if a save has begun since.
  if (count === writeCount) {
    if (answer.page && answer.text === box.value) takeBase(answer.page);
    showReview(answer);
  }
  if (!mine || mine !== trial) return;
  if (action === "diff" && count !== writeCount) return outdateTrial();
  showAnswer("outcome", answer);
  trial.isShown = true;
}

// One at a time, so that each starts from the base that the one before has left.
function write(action) {
  writeCount++;
  const next = () => (action === "merge" ? merge() : save(action));
  return (writes = writes.then(next, next));
}

async function save(action) {
  const answer = await post(action);
  if (answer.page) {
    unanswered = null;
    takeBase(answer.page);
  }
  if (answer.isOk) {
    [original, remark] = [answer.text, "Saved."];
    if (fields.note?.value === answer.note) fields.note.value = "";
    if (part("running")) showService();
  }
  fields.rejection.value = answer.problem ?? answer.page.querySelector("[name=rejection]").value;
  keepDraft();
  showReview(answer);
}

async function merge() {
  const answer = await post("merge");
  if (answer.page && answer.text === box.value) {
    takeBase(answer.page);
    replaceText((answer.text = answer.page.querySelector(".code textarea").value));
    keepDraft();
  }
  showReview(answer);
}

function outdateTrial() {
  trial = { action: trial.action };
  show("outcome", element("p", "verdict muted", "The rules or the records have changed since the last try."));
}

// Pasted records are tried again at once. Reading a topic waits for the button.
function checkSoon() {
  clearTimeout(pause);
  pause = setTimeout(() => check(trial && fields.pasted.value.trim() ? trial.action : "lint"), PAUSE_MS);
}

async function showService() {
  const etag = stored.etag;
  const { page, isOk, status } = await request(part("running").dataset.address);
  const unknown = element("p", "row", `What the service runs is not known. ${problemOf(page, status)}`);
  if (etag === stored.etag) show("running", ...(isOk ? page.body.childNodes : [unknown]));
}

async function followService() {
  const started = performance.now();
  if (!document.hidden) await showService();
  setTimeout(followService, POLL_MS + 2 * (performance.now() - started));
}

function download() {
  const link = element("a", "", "");
  link.href = URL.createObjectURL(new Blob([box.value], { type: "application/yaml" }));
  link.download = decodeURIComponent(address.split("/").pop());
  link.click();
}

// Events

form.addEventListener("input", (event) => {
  if (event.target === box) remark = "";
  if (event.target !== fields.note) {
    if (trial) outdateTrial();
    checkSoon();
  }
  keepDraft();
  showState();
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const pressed = event.submitter;
  if (pressed.value === "download") return download();
  if (["explain", "diff"].includes(pressed.value)) clearTimeout(pause);
  pressed.setAttribute("aria-busy", "true");
  await (["save", "overwrite", "merge"].includes(pressed.value) ? write : check)(pressed.value);
  pressed.removeAttribute("aria-busy");
});

fields.source?.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  button("explain").click();
});

part("discard").addEventListener("click", () => {
  if (!confirm("Discard your changes, and show the file as it is saved?")) return;
  [original, unanswered, fields.base.value, fields.rejection.value] = [stored.text, null, stored.etag, ""];
  show("conflict");
  replaceText(stored.text);
  keepDraft();
  showState();
});

leaving.isSafe = () => !hasChanges() || isKept();

takeBase(document);
// A page that answers a form brings a text of its own.
if (!document.body.dataset.address) restoreDraft();
showState();
check("lint");
if (part("running")) followService();
