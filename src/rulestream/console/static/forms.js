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

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
