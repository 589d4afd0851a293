// Keeps a page current while something on it is under way, and says so when it cannot.

const POLL_MS = 1000;
const ANSWER_MS = 15000;
const PREVIEW_MS = 10000;
const LEAVING_MS = 10000;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const liveParts = () => [...document.querySelectorAll("[data-live]")];
const findPreview = () => document.querySelector("iframe[data-done]");
const notice = Object.assign(document.createElement("p"), {
  className: "alert unanswered",
  role: "alert",
  textContent:
    "Evenhand is not answering, so this page may be out of date. " +
    "It keeps trying, and unfinished work goes on once the service is back.",
});

// Null while the server cannot answer.
async function fetchAgain() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(ANSWER_MS) });
    if (response.status >= 500) return null;
    return new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    return null;
  }
}

// A part that has ended loads the whole page, unless it is one row of a list.
async function follow() {
  // A reload would cancel a link or a form that the user has just set off.
  let leftAt = -Infinity;
  addEventListener("beforeunload", () => (leftAt = performance.now()));
  for (;;) {
    await pause(POLL_MS);
    if (document.hidden || !liveParts().length) continue;
    const page = await fetchAgain();
    const isBusy = document.querySelector('[aria-busy="true"], dialog[open]');
    if (isBusy || performance.now() - leftAt < LEAVING_MS) continue;
    showWhetherAnswered(Boolean(page));
    for (const part of page ? liveParts() : []) {
      const fresh = page.getElementById(part.id);
      const goesOn = fresh?.hasAttribute("data-live");
      if (!goesOn && !(fresh && part.closest("tr"))) return location.reload();
      Object.assign(part.dataset, fresh.dataset);
      if (!goesOn) part.removeAttribute("data-live");
      if (part.innerHTML !== fresh.innerHTML) part.replaceChildren(...fresh.childNodes);
    }
  }
}

function showWhetherAnswered(answered) {
  if (answered !== notice.isConnected) return;
  if (!answered) return document.querySelector("main").prepend(notice);
  notice.remove();
  loadPreview();
}

// Unlike a reload, this also works on the browser's own error page.
function loadPreview() {
  const preview = findPreview();
  preview?.contentWindow.location.replace(preview.src);
}

function renewPreview() {
  const preview = findPreview();
  if (!preview) return;
  const done = document.getElementById("progress")?.dataset.done ?? preview.dataset.done;
  const isBroken = !preview.contentDocument;
  if (notice.isConnected || (done === preview.dataset.done && !isBroken)) return;
  preview.dataset.done = done;
  loadPreview();
}

// A framed report is as tall as its content, so that the page has one scroll bar.
function fitToContent(frame) {
  const root = frame.contentDocument?.documentElement;
  if (!root || frame.contentDocument.URL === "about:blank") return;
  new frame.contentWindow.ResizeObserver(() => {
    frame.style.height = `${root.offsetHeight + 1}px`;
  }).observe(root);
}

function fitFrames() {
  for (const frame of document.querySelectorAll("iframe")) {
    frame.addEventListener("load", () => fitToContent(frame));
    fitToContent(frame);
  }
}

document.addEventListener("redrawn", fitFrames);
fitFrames();
setInterval(renewPreview, PREVIEW_MS);
follow();
