// Conveniences only: every form works without this.
"use strict";

const FOCUS = "rulestream focus";
const controls = () => [...document.querySelectorAll("main select")];

function submitFrom(select) {
  sessionStorage.setItem(FOCUS, controls().indexOf(select));
  select.form.submit();
}

// Arrow keys change a closed list at every step, so by keyboard it waits for Enter, or for the focus to leave.
for (const select of document.querySelectorAll("select[data-submits]")) {
  const first = select.value;
  let isStepping = false;
  select.addEventListener("pointerdown", () => (isStepping = false));
  select.addEventListener("keydown", (event) => {
    isStepping = event.key !== "Enter";
    if (!isStepping && select.value !== first) submitFrom(select);
  });
  select.addEventListener("change", () => isStepping || submitFrom(select));
  select.addEventListener("blur", () => isStepping && select.value !== first && submitFrom(select));
}

controls()[sessionStorage.getItem(FOCUS)]?.focus();
sessionStorage.removeItem(FOCUS);

// A second click would post the form again, unless it comes so late that the first seems lost.
const REPEAT_MS = 3000;
const posted = new WeakMap();
document.addEventListener("submit", (event) => {
  if (event.defaultPrevented) return;
  const question = event.submitter?.dataset.confirm;
  const isRepeat = event.timeStamp - posted.get(event.target) < REPEAT_MS;
  if (isRepeat || (question && !confirm(question))) event.preventDefault();
  else if (event.target.method === "post") posted.set(event.target, event.timeStamp);
});

// Back and Reload then fetch this page, rather than offer to post its form again.
if (document.body.dataset.address) history.replaceState(null, "", document.body.dataset.address);

// Back may restore a page as it was left, with a filter already changed to the next page's.
addEventListener("pageshow", (event) => {
  if (event.persisted && !document.querySelector("textarea")) location.reload();
});

const back = document.getElementById("back");
if (back && history.length > 1) {
  back.hidden = false;
  back.addEventListener("click", () => history.back());
}

// A part that waits for Kafka, or shows progress, is fetched again for as long as it asks to be.
function refreshLater(part) {
  if (part.dataset.refresh) setTimeout(() => refresh(part), 1000 * part.dataset.refresh);
}

const hasSelection = (part) => getSelection().type === "Range" && part.contains(getSelection().anchorNode);

async function refresh(part) {
  if (document.hidden) return refreshLater(part);
  const text = await fetch(location.href).then((answer) => answer.text()).catch(() => "");
  const newer = new DOMParser().parseFromString(text, "text/html").getElementById(part.id);
  part.querySelector(".stale")?.remove();
  if (!newer) {
    const textContent = "This is out of date: the console does not answer, or your session has ended.";
    part.prepend(Object.assign(document.createElement("p"), { className: "problem stale", textContent }));
  } else if (!newer.isEqualNode(part) && !newer.querySelector(".pending") && !hasSelection(part)) {
    const focused = [...part.querySelectorAll("a, button")].indexOf(document.activeElement);
    const label = document.activeElement.textContent;
    part.replaceWith(newer);
    part = newer;
    const same = part.querySelectorAll("a, button")[focused];
    if (same?.textContent === label) same.focus({ preventScroll: true });
  }
  refreshLater(part);
}

document.querySelectorAll("[data-refresh]").forEach(refreshLater);
