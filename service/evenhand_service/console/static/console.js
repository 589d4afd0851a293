// Every page works without this. It only fetches again what the server has drawn.

// Null while the server cannot answer.
async function fetchPage(url, options) {
  const response = await fetch(url, options).catch(() => null);
  if (!response || response.status >= 500) return null;
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

// Once a column is chosen, its field is drawn again with that column's values.
async function redraw(control) {
  const { form } = control;
  const id = control.closest(".field").id;
  const entered = () => new URLSearchParams(new FormData(form));
  if (control.name.endsWith(".column")) {
    control.closest(".group").replaceChildren(control.closest(".part"));
    control.focus();
  }
  let sent, page;
  do {
    sent = entered();
    page = await fetchPage(`${form.getAttribute("action")}/form`, { method: "POST", body: sent });
  } while (String(sent) !== String(entered()));
  const fresh = page?.getElementById(id);
  if (!fresh) return;
  const focused = document.activeElement.id;
  document.getElementById(id).replaceWith(fresh);
  fresh.querySelector(`[id="${focused}"]`)?.focus();
}

function setBusy(form, busy) {
  form.setAttribute("aria-busy", busy);
}

document.addEventListener("change", ({ target }) => {
  if (target.closest("[data-redraws]")) redraw(target);
});

// A second click must not upload a file or start a job twice.
document.addEventListener("submit", (event) => {
  if (event.target.getAttribute("aria-busy") === "true") event.preventDefault();
  setBusy(event.target, true);
});
document.addEventListener("input", ({ target }) => setBusy(target.form, false));
addEventListener("pageshow", () => [...document.forms].forEach((form) => setBusy(form, false)));
