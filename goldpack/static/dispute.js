// Settling a dispute from the keyboard: a label's key, the reason, Enter.

import { commandKey, follow, getKeyName, scrollPapers, showNextCitation } from "./reading.js";

const dispute = document.getElementById("dispute");
const form = document.getElementById("ruling");
const controls = [...document.querySelectorAll(".work [data-key]")];

// A label key moves the focus to the reason. Until other text is typed there, a further label key corrects the
// choice. This holds the first choice and the characters of those keys, or null.
let correction = null;

/** True if `typed` and then `character` read as the start of a reason, as in "2 papers", "15%" or "the". */
function isStartOfText(typed, character) {
  return !/\p{L}/u.test(character) || (/(?!x)\p{L}/u.test(typed) && /\p{Ll}/u.test(character));
}

function correctChoice(event) {
  const key = getKeyName(event);
  const radio = !event.shiftKey && controls.find((each) => each.type === "radio" && each.dataset.key === key);
  if (!radio) return;
  event.preventDefault();
  radio.click();
  if (!event.repeat) correction.typed += event.key;
}

form.reason.addEventListener("beforeinput", (event) => {
  if (correction?.typed && event.inputType === "insertText" && isStartOfText(correction.typed, event.data[0])) {
    correction.firstChoice.click();
    form.reason.setRangeText(correction.typed, form.reason.selectionStart, form.reason.selectionEnd, "end");
  }
  correction = null;
});
for (const type of ["blur", "pointerdown"]) form.reason.addEventListener(type, () => (correction = null));

document.addEventListener("keydown", (event) => {
  if (event.target === form.reason && !event.isComposing) {
    if (correction) correctChoice(event);
    if (event.key === "Escape") form.reason.blur();
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    return event.repeat || form.requestSubmit();
  }
  const key = commandKey(event);
  const control = controls.find((each) => each.dataset.key === key);
  if (control) control.click();
  else if (key === "v") showNextCitation(dispute);
  else if (key === " " && !event.target.closest("button, input")) scrollPapers(event.shiftKey ? -1 : 1);
  else return;
  event.preventDefault();
  if (control?.type !== "radio") return;
  form.reason.focus();
  correction = { firstChoice: control, typed: "" };
});

dispute.querySelector("[data-key=g]").addEventListener("click", () => document.querySelector("dialog").showModal());
follow(dispute);
