// The labelling page: one key per label, saved at once.

import { listRecords, readRecord, removeRecord, writeRecord } from "./answer-storage.js";
import { hasUnsentProposal, proposalDraftKey } from "./gap-proposal.js";
import * as outbox from "./outbox.js";
import { Question } from "./question.js";
import { commandKey, follow, scrollPapers, showNextCitation } from "./reading.js";
import { showUnsavedAnswers } from "./unsaved-answers.js";

const form = document.getElementById("questions");
const handInButton = document.getElementById("hand-in");
const trouble = document.getElementById("trouble");
const cards = [...form.querySelectorAll(".question")];
const records = listRecords(document.getElementById("unsaved-answers").dataset.memberUrl);
const isOfThisPack = ({ record }) => record.context?.packUrl === location.pathname;

// An answer that was queued for an item which is no longer asked becomes a draft of its question.
for (const { key, url, record } of records.filter(isOfThisPack).reverse()) {
  const { draftKey } = record.context;
  if (key === draftKey || cards.some((card) => card.dataset.save === url)) continue;
  if (writeRecord(draftKey, { ...record, ...readRecord(draftKey) })) removeRecord(key);
}

const questions = cards.map((card) => new Question(card, form));
const questionAt = (element) => questions.find((question) => question.element.contains(element));
const getOpenQuestions = () => questions.filter((question) => !question.answer || question.draft);
const formatCount = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
let current = questions[0];

// What the footer reports: the last attempt that will be retried, the last refusal of an answer given since the
// page loaded, and why the last submission stopped.
let retryResult = null;
let refusalMessage = "";
let submitMessage = "";

function focus(question) {
  if (!question) return;
  question.element.focus({ preventScroll: true });
  question.element.scrollIntoView({ block: "center" });
}

function advance() {
  const open = getOpenQuestions();
  const next = open.find((question) => questions.indexOf(question) > questions.indexOf(current)) ?? open[0];
  if (next) focus(next);
  else handInButton.focus();
}

/** False after the focus moves to the submit button: no question has the outline, and label keys do nothing. */
const isQuestionActive = () => current.element.classList.contains("current");

function move(step) {
  focus(questions[questions.indexOf(current) + (isQuestionActive() ? step : 0)]);
}

function choose(button) {
  current.save(button.dataset.choice);
  submitMessage = "";
  renderFooter();
  advance();
}

function describeRefusals(refusedCount) {
  const kept = `This browser keeps ${formatCount(refusedCount, "unsaved answer")}.`;
  if (refusalMessage) return `${refusalMessage} ${kept}`;
  return `${kept} The guideline, the question or your saved answer has changed since. Check each, then save or discard it.`;
}

function renderFooter() {
  const savedCount = questions.filter((question) => question.status === "saved").length;
  const refused = questions.filter((question) => question.isRefused);
  const queueLength = outbox.getQueueLength();
  const messages = [
    submitMessage,
    retryResult?.problem,
    retryResult && queueLength && `${formatCount(queueLength, "unsaved answer")} kept in this browser ${queueLength === 1 ? "is" : "are"} being retried.`,
    refused.length && describeRefusals(refused.length),
  ];
  const texts = { tally: `${savedCount} of ${questions.length} saved`, trouble: messages.filter(Boolean).join(" ") };
  for (const [id, text] of Object.entries(texts)) {
    const liveRegion = document.getElementById(id);
    if (liveRegion.textContent !== text) liveRegion.textContent = text;
  }
  document.querySelector(".tally progress").value = savedCount;
  trouble.parentNode.hidden = !texts.trouble;
  document.getElementById("log-in").hidden = !retryResult?.needsLogin;
  document.getElementById("reload").hidden = !(refused.length && refusalMessage);
  document.getElementById("save-refused").hidden =
    Boolean(refusalMessage) || !refused.some((question) => question.draftValue !== undefined);
}

/** Return why the pack cannot be submitted, after moving the focus to the cause. Return "" if it can. */
function checkCompleteness() {
  const open = getOpenQuestions();
  const draftCount = open.filter((question) => question.draft).length;
  if (open.length) {
    focus(open.find((question) => question.draft) ?? open[0]);
    return draftCount ? `Save or discard ${formatCount(draftCount, "answer")} first.` : `Label or skip ${open.length} more first.`;
  }
  if (!hasUnsentProposal()) return "";
  openDialog("propose");
  return "Send or discard your proposed gap first.";
}

/** Make one attempt. A submission locks the pack, so it is never queued or retried. */
async function submitPack() {
  if (form.inert) return;
  submitMessage = checkCompleteness();
  renderFooter();
  if (submitMessage) return;

  const buttonText = handInButton.textContent;
  handInButton.focus();
  handInButton.textContent = "Handing in…";
  form.inert = true;
  let result = await outbox.flushQueue();
  const isFlushed = !result.problem;
  if (isFlushed) result = await outbox.request("POST", form.dataset.handIn);
  if (result.body?.next) return location.assign(result.body.next);
  form.inert = false;
  handInButton.textContent = buttonText;

  retryResult = result.retry ? result : null;
  if (result.retry) {
    // A request that got no response may have been committed.
    const isUncertain = isFlushed && navigator.onLine && !result.needsLogin;
    submitMessage = `${isUncertain ? "The hand-in was not confirmed" : "Not handed in"}. Press Hand in again when you are ready.`;
  } else if (result.problem) {
    submitMessage = isFlushed ? `Not handed in. ${result.problem}` : "Not handed in.";
  } else {
    form.hidden = true;
    document.getElementById("done").hidden = false;
    document.querySelector("#done button").focus();
  }
  renderFooter();
}

const openDialog = (id) => document.getElementById(id)?.showModal();
const commands = {
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
  j: () => move(1),
  k: () => move(-1),
  n: () => current.openNote(false),
  s: () => current.openNote(true),
  v: () => showNextCitation(current.element),
  g: (origin) => openDialog((origin.closest("[data-guideline]") ?? current.element.parentNode).dataset.guideline),
  m: () => openDialog("propose"),
  "?": () => openDialog("keys"),
  saveDraft() {
    current.saveDraft();
    focus(current);
  },
  discardDraft() {
    current.discardDraft();
    focus(current);
  },
  saveRefused() {
    for (const question of questions) if (question.isRefused) question.saveDraft();
    advance();
  },
  reload: () => location.reload(),
};

document.addEventListener("keydown", (event) => {
  if (form.hidden || form.inert || event.isComposing) return;
  if (event.target === current.note) {
    if (event.key !== "Escape" && (event.key !== "Enter" || event.shiftKey)) return;
    event.preventDefault();
    if (event.key === "Escape") current.skipping = false;
    const skipped = current.skipping && current.note.value.trim();
    current.element.focus();
    if (skipped) advance();
    return;
  }
  const key = commandKey(event);
  if (!key || (key.startsWith("Arrow") && event.target.closest(".reading"))) return;
  const onControl = event.target.closest("button, a");
  const choice = isQuestionActive() && current.choices.find((each) => each.dataset.key === key);
  // A key that is held down must not label a run of questions, or hand the pack in.
  if (choice) event.repeat || choose(choice);
  else if (key === "Enter" && !onControl) event.repeat || submitPack();
  else if (key === " " && (!onControl || onControl === handInButton)) scrollPapers(event.shiftKey ? -1 : 1);
  else if (commands[key]) commands[key](event.target);
  else if (!event.repeat || key !== "Enter") return;
  event.preventDefault();
});

function enter(question) {
  if (!question || question.element.classList.contains("current")) return;
  current.element.classList.remove("current");
  current = question;
  current.element.classList.add("current");
  follow(current.element);
}

handInButton.addEventListener("focus", () => current.element.classList.remove("current"));
form.addEventListener("focusin", (event) => enter(questionAt(event.target)));
form.addEventListener("focusout", (event) => {
  if (!event.target.matches("textarea")) return;
  questionAt(event.target).closeNote();
  renderFooter();
});
form.addEventListener("input", (event) => {
  questionAt(event.target).recordNote();
  renderFooter();
});

// A click on a button can scroll the questions, so the second click of a double click would reach whatever
// has moved under the pointer. A double click that selects a word starts on no button, and is left alone.
let startedOnButton = true;
for (const type of ["mousedown", "click"]) {
  const ignoreRepeatedClick = (event) => {
    if (event.detail === 1) startedOnButton = Boolean(event.target.closest("button"));
    if (event.detail < 2 || !(startedOnButton || event.target.closest("button"))) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener(type, ignoreRepeatedClick, { capture: true });
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  enter(questionAt(event.target));
  if (button?.dataset.choice) choose(button);
  else if (button === handInButton) submitPack();
  else if (button?.dataset.command) {
    commands[button.dataset.command](button);
    submitMessage = "";
    renderFooter();
  }
});

outbox.events.addEventListener("result", ({ detail: result }) => {
  questions.find((question) => question.url === result.entry.url).handleResult(result);
  retryResult = result.retry ? result : null;
  if (result.problem && !result.retry && !result.entry.isRestored) refusalMessage = result.problem;
  renderFooter();
});

addEventListener("beforeunload", (event) => {
  const hasVolatileDraft = questions.some((question) => question.draft && !question.isDraftPersisted);
  if (outbox.getQueueLength() || hasVolatileDraft) event.preventDefault();
});

for (const { url, record } of records) questions.find((question) => question.url === url)?.restoreAnswer(record);
const shownKeys = new Set([proposalDraftKey, ...questions.map((question) => question.draftKey)]);
showUnsavedAnswers((entry) => isOfThisPack(entry) && !shownKeys.has(entry.record.context.draftKey));
renderFooter();
enter(getOpenQuestions()[0] ?? current);
if (getOpenQuestions().length) focus(current);
else handInButton.focus();
