// The labelling page's dialog for proposing a gap. Its text is a draft until it is sent or discarded.

import { readRecord, removeRecord, writeRecord } from "./answer-storage.js";
import { request } from "./outbox.js";

const form = document.querySelector("[data-propose]");
const { handIn: submitUrl, pack } = document.getElementById("questions").dataset;

export const proposalDraftKey = form && `${submitUrl}#proposal`;
export const hasUnsentProposal = () => Boolean(form?.elements.text.value.trim());

function recordProposal() {
  const context = { pack, packUrl: location.pathname, question: "Proposed gap", draftKey: proposalDraftKey };
  if (hasUnsentProposal()) writeRecord(proposalDraftKey, { note: form.elements.text.value, context });
  else removeRecord(proposalDraftKey);
  renderProposalButton();
}

function renderProposalButton() {
  document.getElementById("unsent-proposal").hidden = !hasUnsentProposal();
}

if (form) {
  const { text, discard } = form.elements;
  const output = form.querySelector("output");
  text.value = readRecord(proposalDraftKey)?.note ?? "";
  renderProposalButton();

  text.addEventListener("input", () => {
    output.textContent = "";
    recordProposal();
  });
  text.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!event.repeat) form.querySelector(".primary").click();
  });
  form.addEventListener("submit", async (event) => {
    if (event.submitter === discard) {
      form.reset();
      recordProposal();
    }
    if (event.submitter.formMethod === "dialog") return;
    event.preventDefault();
    const sentText = text.value;
    const { problem } = await request("POST", form.dataset.propose, { text: sentText });
    if (!problem && text.value === sentText) text.value = "";
    recordProposal();
    output.textContent = problem ? `Not sent. ${problem}` : "✓ Sent to the curators";
  });
}
