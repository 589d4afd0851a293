// Every page works without this. It only fetches again what the server has drawn.

const POLL_MS = 1000;
const PREVIEW_MS = 10000;
const LEAVING_MS = 10000;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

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

// Keeps each [data-live] part current, and loads the whole page when one has come to its end.
async function follow() {
  const parts = document.querySelectorAll("[data-live]");
  // A reload would cancel a link or a form that the user has just set off.
  let leftAt = -Infinity;
  addEventListener("beforeunload", () => (leftAt = performance.now()));
  const leaving = () => performance.now() - leftAt < LEAVING_MS;
  while (parts.length) {
    await pause(POLL_MS);
    const page = document.hidden ? null : await fetchPage(location.href);
    for (const part of page && !leaving() ? parts : []) {
      const fresh = page.getElementById(part.id);
      if (!fresh?.hasAttribute("data-live")) return location.reload();
      Object.assign(part.dataset, fresh.dataset);
      if (part.innerHTML !== fresh.innerHTML) part.replaceChildren(...fresh.childNodes);
    }
  }
}

function renewPreview(frame) {
  const done = document.getElementById("progress")?.dataset.done ?? frame.dataset.done;
  if (done === frame.dataset.done) return;
  frame.dataset.done = done;
  frame.contentWindow.location.reload();
}

// A framed report is as tall as its content, so that the page has one scroll bar.
function fitToContent(frame) {
  const root = frame.contentDocument?.documentElement;
  if (!root || frame.contentDocument.URL === "about:blank") return;
  new frame.contentWindow.ResizeObserver(() => {
    frame.style.height = `${root.offsetHeight + 1}px`;
  }).observe(root);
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

for (const frame of document.querySelectorAll("iframe")) {
  frame.addEventListener("load", () => fitToContent(frame));
  fitToContent(frame);
  if (frame.dataset.done) setInterval(renewPreview, PREVIEW_MS, frame);
}
follow();
