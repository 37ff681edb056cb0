// The pane of papers: follows the question in focus, and shows a quotation where it stands.

const pane = document.querySelector(".reading");
const papers = new Map([...pane.querySelectorAll("article")].map((paper) => [paper.dataset.key, paper]));
const header = pane.querySelector("header");
let lastShown;

// The research question stays in view, unless it is so long that it would cover the papers.
const pinned = header.classList.toggle("pinned", header.offsetHeight < pane.clientHeight / 4);

function bringIntoView(element, margin = pinned ? header.offsetHeight : 0) {
  pane.scrollTop += element.getBoundingClientRect().top - pane.getBoundingClientRect().top - margin;
}

function citationsIn(question) {
  return question.dataset.paper ? [question] : [...question.querySelectorAll("[data-paper]")];
}

export function follow(question) {
  const cited = citationsIn(question).map((citation) => papers.get(citation.dataset.paper));
  for (const paper of papers.values()) paper.classList.toggle("cited", cited.includes(paper));
  if (cited[0] === pane.querySelector("article")) pane.scrollTop = 0;
  else if (cited[0]) bringIntoView(cited[0]);
}

export function showNextCitation(question) {
  const citations = citationsIn(question).sort((a, b) => !a.dataset.quote - !b.dataset.quote);
  lastShown = citations[(citations.indexOf(lastShown) + 1) % citations.length];
  if (lastShown) show(lastShown.dataset);
}

export function scrollPapers(direction) {
  pane.scrollTop += direction * pane.clientHeight * 0.7;
}

/** The key of a plain keystroke outside text fields and dialogs, or else null. */
export function commandKey(event) {
  const typing = event.target.closest("textarea, input[type=text], dialog");
  return typing ? null : getKeyName(event);
}

/** Return the key as data-key attributes spell it, or null if Ctrl, Meta or Alt is held. */
export function getKeyName(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return null;
  // By position, so that the digits also work on keyboards that need Shift for them.
  const digit = event.shiftKey ? null : event.code.match(/^Digit(\d)$/);
  return digit ? digit[1] : event.key.length === 1 ? event.key.toLowerCase() : event.key;
}

async function show({ paper: key, quote, passageOf, index }) {
  const paper = papers.get(key);
  bringIntoView(paper);
  if (quote && !markInAbstract(paper, quote)) await loadText(paper, { conclusion: passageOf, passage: index });
  const mark = quote && paper.querySelector("mark");
  if (mark) bringIntoView(mark, pane.clientHeight / 3);
}

function markInAbstract(paper, quote) {
  const abstract = paper.querySelector("[data-abstract]");
  const text = abstract.textContent;
  const start = text.indexOf(quote);
  abstract.textContent = text;
  if (start < 0) return false;
  const mark = Object.assign(document.createElement("mark"), { textContent: quote });
  abstract.replaceChildren(text.slice(0, start), mark, text.slice(start + quote.length));
  return true;
}

async function loadText(paper, passage = {}) {
  const target = paper.querySelector("[data-passage]");
  const response = await fetch(`${paper.dataset.text}?${new URLSearchParams(passage)}`).catch(() => null);
  if (response?.ok && !response.redirected) target.innerHTML = await response.text();
  else target.textContent = "The text could not be loaded. Try again.";
}

document.addEventListener("click", (event) => {
  const citation = event.target.closest("a[data-paper]");
  if (citation) {
    event.preventDefault();
    show(citation.dataset);
  } else if (event.target.closest("[data-full-text]")) {
    const paper = event.target.closest("article");
    const text = paper.querySelector("[data-passage]");
    if (text.hasChildNodes()) text.replaceChildren();
    else loadText(paper);
  }
});
