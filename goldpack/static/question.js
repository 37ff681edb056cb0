// One question card on the labelling page, and the three states of its answer.

import { readRecord, removeRecord, writeRecord } from "./answer-storage.js";
import * as outbox from "./outbox.js";

export class Question {
  /** `form` is #questions, whose data attributes describe the pack. An empty value is a skip. */
  constructor(element, form) {
    const { save, questionKey, revision, value } = element.dataset;
    this.element = element;
    this.url = save;
    this.note = element.querySelector("textarea");
    this.choices = [...element.querySelectorAll("[data-choice]")];
    // The key names the subject and the scheme, so a draft outlives the item when a curator rewords the subject.
    this.draftKey = `${form.dataset.handIn}#${questionKey}`;
    const question = element.querySelector("legend").textContent;
    this.context = { pack: form.dataset.pack, packUrl: location.pathname, question, draftKey: this.draftKey };
    // What the server has committed.
    this.stored = Number(revision) ? { value, note: this.note.value.trim(), revision: Number(revision) } : null;
    // The last answer in the outbox.
    this.queued = null;
    // What waits for the annotator: {note, skipping}, and a `value` if the server refused it.
    this.draft = readRecord(this.draftKey);
    this.isDraftPersisted = true;
    this.skipping = Boolean(this.draft?.skipping);
    if (this.draft) this.setNote(this.draft.note);
    this.render();
  }

  get answer() {
    return this.queued ?? this.stored;
  }

  get isRefused() {
    return this.draft?.value !== undefined;
  }

  /** The value that "Save" sends, or undefined if the annotator must choose a label first. */
  get draftValue() {
    const value = this.skipping ? "" : (this.draft?.value ?? this.answer?.value);
    const isValid = value === "" ? this.note.value.trim() : this.findChoice(value);
    return this.draft && isValid ? value : undefined;
  }

  findChoice(value) {
    return this.choices.find((button) => button.dataset.choice === value);
  }

  getLabelName(value) {
    return value === "" ? "Skipped" : (this.findChoice(value)?.dataset.name ?? value);
  }

  setNote(text) {
    this.note.value = text;
    this.note.hidden = !text;
  }

  setDraft(draft) {
    if (draft) {
      const context = { ...this.context, label: this.getLabelName(draft.value) };
      this.isDraftPersisted = writeRecord(this.draftKey, { ...draft, context });
    } else if (this.draft) {
      removeRecord(this.draftKey);
    }
    this.draft = draft;
    this.render();
  }

  save(value) {
    const note = this.note.value.trim();
    // After a refusal, `stored` may be out of date, so only the server can tell that nothing changes.
    if (this.isRefused || value !== this.answer?.value || note !== this.answer.note) {
      const revision = this.queued ? this.queued.revision + 1 : (this.stored?.revision ?? 0);
      this.send({ value, note, revision, scheme_version: Number(this.element.closest("section").dataset.version) });
    }
    this.skipping = false;
    this.setNote(note);
    this.setDraft(null);
  }

  send(answer, isRestored = false) {
    this.queued = answer;
    outbox.send({ url: this.url, answer, context: { ...this.context, label: this.getLabelName(answer.value) }, isRestored });
  }

  /** Queue an answer that an earlier visit could not deliver. A draft is newer, so its note stays. */
  restoreAnswer({ value, note, revision, scheme_version }) {
    this.send({ value, note, revision, scheme_version }, true);
    if (!this.draft) this.setNote(note);
    this.render();
  }

  handleResult({ entry, body, problem, retry }) {
    this.isRetrying = retry;
    if (body) {
      this.stored = body;
      if (entry.answer === this.queued) this.queued = null;
    } else if (problem && !retry) {
      const { value } = this.queued;
      this.queued = null;
      this.setDraft({ value, note: this.note.value, skipping: this.skipping });
    }
    this.render();
  }

  saveDraft() {
    if (this.draftValue !== undefined) this.save(this.draftValue);
  }

  discardDraft() {
    this.skipping = false;
    this.setNote(this.answer?.note ?? "");
    this.setDraft(null);
  }

  openNote(skipping) {
    this.skipping = skipping;
    this.note.placeholder = skipping ? "Why are you skipping this? Enter saves it." : "A note for the curator.";
    this.note.hidden = false;
    this.note.focus();
  }

  recordNote() {
    const isChanged = this.isRefused || this.note.value.trim() !== (this.answer?.note ?? "");
    this.setDraft(isChanged ? { value: this.draft?.value, note: this.note.value, skipping: this.skipping } : null);
  }

  closeNote() {
    const note = this.note.value.trim();
    if (this.skipping && note) return this.save("");
    this.skipping = false;
    // A refused label is sent again only on request. A skip needs its reason.
    if (this.answer && !this.isRefused) return this.answer.value || note ? this.save(this.answer.value) : this.discardDraft();
    this.setNote(note);
    this.recordNote();
  }

  getStatus() {
    if (this.isRefused) return ["failed", "✗ Not saved"];
    if (this.draft) return ["draft", this.draftValue === undefined ? "Choose a label to save this note" : "Note not saved yet"];
    if (this.queued) return ["saving", this.isRetrying ? "Not saved yet. Retrying…" : "Saving…"];
    if (this.stored) return ["saved", this.stored.value === "" ? "✓ Skipped" : "✓ Saved"];
    return ["", ""];
  }

  render() {
    const [status, text] = this.getStatus();
    const output = this.element.querySelector("output");
    this.status = status;
    output.className = status;
    // A screen reader announces each assignment to a live region, and this runs on every keystroke in a note.
    if (output.textContent !== text) output.textContent = text;
    for (const button of this.choices) {
      button.setAttribute("aria-pressed", button.dataset.choice === this.answer?.value);
      button.classList.toggle("refused", button.dataset.choice === this.draft?.value);
    }
    const saveButton = this.element.querySelector("[data-command=saveDraft]");
    saveButton.hidden = this.draftValue === undefined;
    saveButton.textContent = this.draftValue ? `Save as “${this.getLabelName(this.draftValue)}”` : "Save as skipped";
    this.element.querySelector("[data-command=discardDraft]").hidden = !this.draft;
  }
}
