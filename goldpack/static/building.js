// Packs and the library. The forms work without this, and are quicker with it.

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

one("[data-filters]")?.addEventListener("change", ({ target }) => {
  if (target.matches("select")) target.form.requestSubmit();
});

one("[data-tick-all]")?.addEventListener("change", ({ target }) => {
  for (const box of all("[name=paper]")) box.checked = target.checked;
});

one("#add-candidate")?.addEventListener("click", () => {
  const list = one("#candidates");
  const row = list.lastElementChild.cloneNode(true);
  Object.assign(one("input", row), { checked: false, value: list.children.length });
  Object.assign(one("textarea", row), { value: "", ariaLabel: `Candidate ${list.children.length + 1}` });
  list.append(row);
  one("textarea", row).focus();
});

// An editor saves on Ctrl+Enter.
const editor = one("[data-editor]");
let unsaved = Boolean(editor && one("[role=alert]", editor));
if (editor) {
  editor.addEventListener("input", ({ target }) => (unsaved ||= target.matches("textarea, [type=text]")));
  editor.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) editor.requestSubmit(one(".primary", editor));
  });
  if (!unsaved && editor.id !== "evidence") one("textarea, [type=text]", editor).focus();
}

// Selecting text in a paper fills in the evidence form.
const evidence = one("#evidence");
document.addEventListener("selectionchange", () => {
  const selection = getSelection();
  if (!evidence || selection.isCollapsed) return;
  const range = selection.getRangeAt(0);
  const parts = all("#text [data-page]")
    .filter((page) => range.intersectsNode(page))
    .map((page) => ({ page: page.dataset.page, text: textWithin(range, page) }))
    .filter(({ text }) => text);
  if (!parts.length) return;
  evidence.elements.quote.value = parts.map(({ text }) => text).join(" ");
  evidence.elements.page.value = Number(parts[0].page) || "";
});
evidence?.elements.quote.addEventListener("paste", () => (evidence.elements.page.value = ""));

function textWithin(range, element) {
  const part = range.cloneRange();
  if (!element.contains(range.startContainer)) part.setStart(element, 0);
  if (!element.contains(range.endContainer)) part.setEnd(element, element.childNodes.length);
  return part.toString().replace(/\s+/g, " ").trim();
}

one("#text mark")?.scrollIntoView({ block: "center" });

// On the pack's page, a citation or a passage opens its paper in a dialog.
const glance = one("#glance");
document.addEventListener("click", async (event) => {
  const link = glance && event.target.closest("a[data-paper]");
  if (!link) return;
  event.preventDefault();
  const card = link.closest("[data-subject]");
  const paper = all("[data-key]").find((each) => each.dataset.key === link.dataset.paper);
  const passage = all("a[data-quote]", card).indexOf(link);
  const query = passage < 0 ? "" : `?conclusion=${card.dataset.subject}&passage=${passage}`;
  const response = await fetch(paper.dataset.text + query).catch(() => null);
  const pane = one("[role=region]", glance);
  if (response?.ok && !response.redirected) pane.innerHTML = await response.text();
  else pane.textContent = "The text could not be loaded. Try again.";
  one("h2", glance).textContent = one("h3", paper).textContent;
  one("a", glance).href = paper.dataset.url + query;
  glance.showModal();
  pane.scrollTop = 0;
  one("mark", pane)?.scrollIntoView({ block: "center" });
});
glance?.addEventListener("click", ({ target }) => target === glance && glance.close());

// While a PDF is being read, the page waits for its text.
const progress = one("[data-progress]");
async function poll() {
  const state = await fetch(progress.dataset.progress).then((response) => response.json()).catch(() => null);
  if (state && !state.waiting) {
    if (!unsaved && !evidence?.elements.quote.value) return location.reload();
    progress.textContent = "The PDF has been read. Reload the page to see the result.";
    return;
  }
  one("[data-no-worker]").hidden = !state?.no_worker;
  one("[data-reading]").hidden = Boolean(state?.no_worker);
  setTimeout(poll, 1000);
}
if (progress) setTimeout(poll, 500);
