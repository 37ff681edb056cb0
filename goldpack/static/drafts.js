// Keeps what is typed into a form in localStorage, until the server has stored it or its author discards it.

import {
  areEqual,
  describeField,
  findRowLists,
  getControls,
  getFileNames,
  isTextControl,
  readValues,
  writeValues,
} from "./form-values.js";

const STORAGE_PREFIX = "goldpack-draft:";
const RECEIPT_PATTERN = /(?<=(?:^|; )goldpack_receipt_)[\w-]+/g;

// `submittedKey` is the submission key of the POST that this page answers.
const { userKey, submittedKey } = document.documentElement.dataset;
const userPrefix = `${STORAGE_PREFIX}${userKey}:`;
const pageUrl = location.pathname + location.search;
const drafts = new Map();

/** Returns [storageKey, record] pairs, newest first. */
function loadRecords(prefix) {
  try {
    return Object.keys(localStorage)
      .filter((storageKey) => storageKey.startsWith(prefix))
      .map((storageKey) => [storageKey, JSON.parse(localStorage.getItem(storageKey))])
      .sort(([, first], [, second]) => second.savedAt - first.savedAt);
  } catch {
    return []; // The browser denies storage. FormDraft.save tells the user.
  }
}

/** The server sets a receipt cookie for each submission that took effect. */
function deleteStoredDrafts() {
  const receipts = document.cookie.match(RECEIPT_PATTERN) ?? [];
  for (const [storageKey, record] of receipts.length ? loadRecords(STORAGE_PREFIX) : []) {
    if (record.isSubmitted && receipts.includes(record.submissionKey)) localStorage.removeItem(storageKey);
  }
  for (const key of receipts) document.cookie = `goldpack_receipt_${key}=; Path=/; Max-Age=0`;
}

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** `parts` are sentences, and lists of [label, value] pairs. */
function createNotice(parts, onDiscard) {
  const createPair = ([label, value]) => [
    createElement("dt", {}, label),
    createElement("dd", { className: "lines" }, value || "(empty)"),
  ];
  const children = parts.map((part) =>
    Array.isArray(part)
      ? createElement("dl", { className: "facts small" }, ...part.flatMap(createPair))
      : createElement("p", {}, part),
  );
  if (onDiscard) {
    children.push(createElement("button", { type: "button", className: "small", onclick: onDiscard }, "Discard draft"));
  }
  return createElement("div", { className: "notice warn draft", role: "status" }, ...children);
}

const formatTime = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
const pickValues = (values, names) => Object.fromEntries(names.map((name) => [name, values[name]]));

class FormDraft {
  storageKey = null;
  // True while the record is one that another tab may also have restored. The first edit then forks it.
  isShared = false;
  isTouched = false;
  isSubmitted = false;
  // True if the last attempt to write the record failed.
  isAtRisk = false;
  submissionKey = null;
  pageUrl = pageUrl;
  // Typed values of fields that htmx adds once these files are chosen again.
  deferred = null;

  constructor(form, formId) {
    this.form = form;
    this.formId = formId;
    this.initial = readValues(form);
    this.values = this.initial;
  }

  /** Names of the hidden inputs outside repeated rows. They identify the revision that is being edited. */
  getBaseNames() {
    const rowNames = findRowLists(this.form).flatMap(({ names }) => names);
    return [...getControls(this.form)]
      .filter(([name, controls]) => !rowNames.includes(name) && controls.every(({ type }) => type === "hidden"))
      .map(([name]) => name);
  }

  getEditedNames(values, initial) {
    const baseNames = this.getBaseNames();
    return Object.keys(values).filter((name) => !baseNames.includes(name) && !areEqual(values[name], initial[name]));
  }

  save() {
    const values = { ...this.deferred?.values, ...readValues(this.form) };
    const isChanged = !areEqual(values, this.values);
    this.values = values;
    if (isChanged) this.isSubmitted = false;
    if (isChanged && this.isShared) this.deleteRecord();
    const editedNames = this.getEditedNames(values, this.initial);
    if (!editedNames.length) return this.deleteRecord();
    const controls = getControls(this.form);
    const textFields = editedNames.map((name) => controls.get(name)).filter((field) => field?.every(isTextControl));
    const chosenFileNames = getFileNames(this.form);
    const record = {
      ...pickValues(this, ["formId", "pageUrl", "initial", "values", "submissionKey", "isSubmitted"]),
      fileNames: chosenFileNames.length ? chosenFileNames : (this.deferred?.fileNames ?? []),
      texts: textFields.map(describeField),
      savedAt: Date.now(),
    };
    const storageKey = this.storageKey ?? `${userPrefix}${crypto.getRandomValues(new Uint32Array(2)).join("-")}`;
    try {
      localStorage.setItem(storageKey, JSON.stringify(record));
      this.storageKey = storageKey;
      this.isAtRisk = false;
      sessionStorage.setItem(STORAGE_PREFIX + this.formId, storageKey);
    } catch {
      if (!this.isAtRisk) this.showNotice(["This browser cannot store a draft, so keep the page open until you save."]);
      this.isAtRisk = true;
    }
  }

  deleteRecord() {
    if (this.storageKey) localStorage.removeItem(this.storageKey);
    this.storageKey = null;
    this.isShared = false;
    this.isAtRisk = false;
  }

  discard() {
    this.deleteRecord();
    this.isTouched = false;
    this.submissionKey = null;
    this.deferred = null;
    this.notice?.remove();
  }

  showNotice(parts, onDiscard) {
    this.notice?.remove();
    this.notice = createNotice(parts, onDiscard);
    this.form.prepend(this.notice);
  }

  /** Restores this tab's own record of the form, or else the newest. */
  restore(records) {
    const candidates = records.filter(([, record]) => record.formId === this.formId);
    if (!candidates.length) return;
    const ownKey = sessionStorage.getItem(STORAGE_PREFIX + this.formId);
    const [storageKey, record] = candidates.find(([key]) => key === ownKey) ?? candidates[0];
    Object.assign(this, { storageKey, isShared: true }, pickValues(record, ["pageUrl", "submissionKey", "isSubmitted"]));
    const shown = this.initial;
    if (record.submissionKey === submittedKey) {
      // The page shows a refused submission, perhaps with merged values and a newer base, not what is stored.
      this.initial = { ...shown, ...record.initial };
      if (!record.isSubmitted) this.writeDraft(record, Object.keys(record.values), []);
    } else {
      const names = this.getNamesToRestore(record);
      const differs = (name, values) => Object.hasOwn(shown, name) && !areEqual(shown[name], values[name]);
      const missingNames = record.fileNames.length ? names.filter((name) => !Object.hasOwn(shown, name)) : [];
      if (!missingNames.length && !names.some((name) => differs(name, record.values))) return this.discard();
      const conflictNames = names.filter((name) => differs(name, record.initial) && differs(name, record.values));
      this.initial = { ...shown, ...pickValues(record.initial, names) };
      this.deferred = { values: pickValues(record.values, missingNames), fileNames: record.fileNames };
      const baseNames = this.getBaseNames().filter((name) => Object.hasOwn(record.values, name));
      this.writeDraft(record, [...names, ...baseNames], conflictNames);
    }
    this.values = { ...this.deferred?.values, ...readValues(this.form) };
    if (record.submissionKey === submittedKey) this.save();
  }

  /** Fields that the author left alone keep the page's current values. A row list is restored whole. */
  getNamesToRestore({ values, initial }) {
    const editedNames = this.getEditedNames(values, initial);
    const rowNames = findRowLists(this.form)
      .filter(({ names }) => names.some((name) => editedNames.includes(name)))
      .flatMap(({ names }) => names);
    return [...new Set([...editedNames, ...rowNames])].filter((name) => Object.hasOwn(values, name));
  }

  writeDraft(record, names, conflictNames) {
    const controls = getControls(this.form);
    const conflicts = conflictNames.map((name) => controls.get(name)).filter(([{ type }]) => type !== "hidden");
    const parts = [`Restored your draft of ${formatTime(record.savedAt)}. It is not saved yet.`];
    if (record.fileNames.length) parts.push(`Choose ${record.fileNames.join(", ")} again.`);
    if (conflicts.length) {
      parts.push("These fields have changed since you typed it. Their current values:", conflicts.map(describeField));
    }
    writeValues(this.form, pickValues(record.values, names));
    this.form.closest("details")?.setAttribute("open", "");
    this.showNotice(parts, () => {
      this.discard();
      location.replace(this.pageUrl);
    });
    // Previews listen for input, once their scripts have run.
    const notifyControls = () => {
      for (const name of names) getControls(this.form).get(name)?.[0].dispatchEvent(new Event("input", { bubbles: true }));
    };
    addEventListener("load", notifyControls, { once: true });
  }

  /** Takes in the fields that htmx has added to the form. */
  adoptNewFields() {
    const shown = readValues(this.form);
    this.initial = { ...shown, ...this.initial };
    if (!this.deferred || !getFileNames(this.form).length) return;
    if (!areEqual(getFileNames(this.form), this.deferred.fileNames)) this.deferred.values = {};
    writeValues(this.form, this.deferred.values);
    for (const name of Object.keys(shown)) delete this.deferred.values[name];
  }
}

function attachDrafts() {
  const records = loadRecords(userPrefix);
  const formCounts = new Map();
  for (const form of document.querySelectorAll("form[method=post]:not([data-no-draft])")) {
    const isEditable = [...form.elements].some((control) => control.matches("input:not([type=hidden]), select, textarea"));
    if (!isEditable || form.querySelector("[type=password]")) continue;
    // Attributes, because a control named "action" or "id" shadows the form's property.
    const { pathname, search } = new URL(form.getAttribute("action") || pageUrl, location);
    const name = `${pathname}${search}#${form.getAttribute("id") ?? ""}`;
    formCounts.set(name, (formCounts.get(name) ?? 0) + 1);
    if (drafts.has(form)) {
      drafts.get(form).adoptNewFields();
      continue;
    }
    // The browser would restore old values beside the new page's base revision.
    form.setAttribute("autocomplete", "off");
    drafts.set(form, new FormDraft(form, `${name}:${formCounts.get(name)}`));
    drafts.get(form).restore(records);
  }
}

/** Shows the text of drafts that were typed on this page, whose form it no longer has. */
function showOrphanedDrafts() {
  const formIds = [...drafts.values()].map(({ formId }) => formId);
  for (const [storageKey, record] of loadRecords(userPrefix)) {
    if (record.pageUrl !== pageUrl || formIds.includes(record.formId) || !record.texts.length) continue;
    const sentence = `Your draft of ${formatTime(record.savedAt)} was not saved, and this page no longer has its form.`;
    const notice = createNotice([sentence, record.texts], () => {
      localStorage.removeItem(storageKey);
      notice.remove();
    });
    (document.querySelector("main .work") ?? document.querySelector("main")).prepend(notice);
  }
}

/** Returns whether the server accepted a form and answered with another one in its place. */
function isPreviewPage() {
  const isAccepted = performance.getEntriesByType("navigation")[0]?.responseStatus === 200;
  const hasSubmittedForm = [...drafts.values()].some((draft) => draft.submissionKey === submittedKey);
  return submittedKey && isAccepted && !hasSubmittedForm && !document.querySelector("main [role=alert]");
}

/** Marks the form's draft as submitted. Returns the key of its earlier attempt, or else `defaultKey`. */
export function registerSubmission(form, defaultKey) {
  const draft = drafts.get(form);
  const submissionKey = draft?.submissionKey ?? defaultKey;
  if (draft) {
    draft.save();
    Object.assign(draft, { submissionKey, isSubmitted: true });
    draft.save();
  }
  // Confirming a preview also stores what was typed into the form that led to the preview.
  for (const [storageKey, record] of isPreviewPage() && form.closest("main") ? loadRecords(userPrefix) : []) {
    if (record.submissionKey === submittedKey && record.isSubmitted) {
      localStorage.setItem(storageKey, JSON.stringify({ ...record, submissionKey }));
    }
  }
  return submissionKey;
}

function saveEditedDraft(event) {
  const { target, isTrusted, type } = event;
  // A "Remove" button has left the document by now, so its form comes from the event's path.
  const draft = drafts.get(target.form ?? event.composedPath().find((node) => drafts.has(node)));
  if (!draft || target.closest(".draft") || (type === "click" && target.type !== "button")) return;
  if (!isTrusted && areEqual({ ...draft.deferred?.values, ...readValues(draft.form) }, draft.values)) return;
  draft.isTouched = true;
  draft.save();
}

function saveTouchedDrafts() {
  // Scripts change values without an event, and another tab may have discarded a shared record.
  for (const draft of drafts.values()) if (draft.isTouched && !draft.isSubmitted && draft.form.isConnected) draft.save();
}

deleteStoredDrafts();
if (userKey) {
  attachDrafts();
  if (submittedKey === undefined) showOrphanedDrafts();
  document.addEventListener("htmx:afterSettle", attachDrafts);
  // On the window, so that a page's own handler has already added or moved a row.
  for (const type of ["input", "change", "click"]) addEventListener(type, saveEditedDraft);
  addEventListener("pagehide", saveTouchedDrafts);
  addEventListener("click", ({ target }) => {
    if (target.matches("a") && target.textContent.trim() === "Cancel") drafts.get(target.closest("form"))?.discard();
  });
  addEventListener("beforeunload", (event) => {
    if ([...drafts.values()].some((draft) => draft.isAtRisk && !draft.isSubmitted)) event.preventDefault();
  });
}
