// Forms work without this. With it they keep what was entered, and the file that was chosen.

const DOWNLOADS = '.downloads a, a[download], a[href$="as=file"], a[href$="/tables"], a[href$="/export"]';

const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");
const entered = (form) => new URLSearchParams(new FormData(form));
const actionOf = (form) => form.getAttribute("action");
const keptForm = (page = document) => page.querySelector("form[data-kept]");
const setBusy = (form, busy) => form?.setAttribute("aria-busy", busy);

// Null if the server cannot be reached, or the session has ended and the user will not sign in.
async function ask(url, body) {
  const response = await fetch(url, body && { method: "POST", body }).catch(() => null);
  if (!response?.redirected || new URL(response.url).pathname !== "/sign-in") return response;
  return (await signIn(await parse(response))) ? ask(url, body) : null;
}

// The sign-in page's form, above the page that needs it.
function signIn(page) {
  if (document.querySelector("dialog")) return false;
  const dialog = document.body.appendChild(document.createElement("dialog"));
  const show = (page) => {
    dialog.replaceChildren(page.querySelector("main > *"));
    dialog.querySelector(".lede").textContent = "Your session has ended. Sign in to carry on where you were.";
    dialog.querySelector("[autofocus]").focus();
  };
  dialog.ariaLabel = "Sign in";
  dialog.closedBy = "any"; // A phone has no Escape key.
  show(page);
  dialog.showModal();
  dialog.addEventListener("submit", async (event) => {
    event.preventDefault();
    event.stopPropagation();
    const response = await fetch("/sign-in", { method: "POST", body: entered(event.target) });
    if (response.redirected) dialog.close("signed in");
    else if (response.status === 401) show(await parse(response));
  });
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(Boolean(dialog.returnValue));
    });
  });
}

async function drawn(form, entries) {
  const response = await ask(`${actionOf(form)}/form`, entries);
  return response?.ok ? parse(response) : null;
}

// Once a column is chosen, its field is drawn again with that column's values.
async function redraw(control) {
  const { form } = control;
  const id = control.closest(".field").id;
  if (control.name.endsWith(".column")) {
    control.closest(".group").replaceChildren(control.closest(".part"));
    control.focus();
  }
  let sent, page;
  do {
    sent = entered(form);
    page = await drawn(form, sent);
  } while (page && String(sent) !== String(entered(form)));
  const fresh = page?.getElementById(id);
  if (!fresh || !form.isConnected) return;
  const focused = document.activeElement.id;
  document.getElementById(id).replaceWith(fresh);
  fresh.querySelector(`[id="${focused}"]`)?.focus();
}

// The browser's history keeps the entries, since it cannot restore fields that came later.
function keep() {
  if (keptForm()) history.replaceState({ entries: String(entered(keptForm())) }, "");
}

async function restore(form, entries) {
  form.inert = true;
  const page = await drawn(form, new URLSearchParams(entries));
  if (page) form.replaceWith(keptForm(page));
  form.inert = false;
}

// Sent from here, a refused form adds nothing to the history and still has its file.
async function send(form, action) {
  const file = form.querySelector("input[type=file]");
  // An upload with no session would be cut off before its answer could be read.
  const response = (await ask("/session")) && (await ask(action, file ? new FormData(form) : entered(form)));
  if (response?.redirected) return location.assign(response.url);
  const page = response && (await parse(response));
  const again = page?.querySelector(`form[action="${actionOf(form)}"]`);
  if (!response?.ok && !again) {
    return warn(form, page?.querySelector("[role=alert]")?.textContent ?? "The form was not sent. Try again.");
  }
  if (file && !response.ok) again.querySelector("input[type=file]").replaceWith(file);
  if (keptForm(page) && !again) history.pushState(null, "", actionOf(keptForm(page)));
  document.title = page.title;
  document.querySelector("main").replaceChildren(...page.querySelector("main").childNodes);
  document.dispatchEvent(new Event("redrawn"));
  keep();
  scrollTo(0, 0);
  document.querySelector(".alert")?.focus();
}

function warn(form, text) {
  const alert = Object.assign(document.createElement("p"), { className: "alert", role: "alert", textContent: text });
  document.querySelector("main .alert")?.remove();
  form.before(alert);
  alert.scrollIntoView({ block: "center" });
  setBusy(form, false);
}

document.addEventListener("change", ({ target }) => {
  if (target.closest("[data-redraws]")) redraw(target);
  keep();
});

// A second click must not upload a file or start a job twice.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("aria-busy") === "true") return event.preventDefault();
  setBusy(form, true);
  if (form.getAttribute("method") !== "post" || !form.querySelector(".field, .file")) return;
  event.preventDefault();
  keep();
  send(form, event.submitter?.getAttribute("formaction") ?? actionOf(form));
});
document.addEventListener("input", ({ target }) => setBusy(target.form, false));
addEventListener("pageshow", () => [...document.forms].forEach((form) => setBusy(form, false)));
addEventListener("popstate", () => {
  if (keptForm() && actionOf(keptForm()) !== location.pathname) location.reload();
});

// Otherwise the sign-in page would be saved in the file's place.
document.addEventListener("click", async (event) => {
  const link = event.target.closest(DOWNLOADS);
  if (!link || !event.isTrusted) return;
  event.preventDefault();
  if (await ask("/session")) link.click();
});

if (keptForm() && history.state?.entries) restore(keptForm(), history.state.entries);
