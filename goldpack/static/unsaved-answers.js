// Lists the member's unsaved work that no card on this page shows, such as answers to a pack that was reassigned.

import { listRecords, removeRecord } from "./answer-storage.js";

const section = document.getElementById("unsaved-answers");
const rows = section.querySelector("[data-rows]");
const rowTemplate = section.querySelector("template").content.firstElementChild;

function createRow(entries) {
  const { value, note, context = {} } = entries.at(-1).record;
  const row = rowTemplate.cloneNode(true);
  const label = context.label ?? entries.findLast(({ record }) => record.context?.label)?.record.context.label ?? value;
  const fields = { pack: context.pack, question: context.question, label, note };
  for (const [name, text] of Object.entries(fields)) {
    Object.assign(row.querySelector(`[data-field=${name}]`), { textContent: text, hidden: !text });
  }
  if (context.packUrl) row.querySelector("a").href = context.packUrl;
  row.querySelector("button").addEventListener("click", (event) => {
    // The next row moves under the pointer before the second click of a double click.
    if (event.detail > 1) return;
    entries.forEach(({ key }) => removeRecord(key));
    row.remove();
    section.hidden = !rows.childElementCount;
  });
  return row;
}

/** Show one row per question, for the records that `predicate` accepts. */
export function showUnsavedAnswers(predicate = () => true) {
  const isDraft = ({ key, record }) => key === record.context?.draftKey;
  // A draft is newer than the queued answers to its question.
  const entries = listRecords(section.dataset.memberUrl).filter(predicate).sort((a, b) => isDraft(a) - isDraft(b));
  const groups = new Map();
  for (const entry of entries) {
    const groupKey = entry.record.context?.draftKey ?? entry.url;
    groups.set(groupKey, [...(groups.get(groupKey) ?? []), entry]);
  }
  rows.replaceChildren(...[...groups.values()].map(createRow));
  section.hidden = !groups.size;
}

if (!section.closest("#questions")) showUnsavedAnswers();
