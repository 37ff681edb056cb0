// What every POST form sends beside its fields: an idempotency key, its author and a current CSRF token.

import { registerSubmission } from "./drafts.js";

const DOUBLE_SUBMIT_MS = 2000;

const { userKey } = document.documentElement.dataset;
let lastSubmit = null;
let hasSubmitted = false;

// The event also fires when htmx collects a form's values.
addEventListener("formdata", ({ target: form, formData }) => {
  const renderedToken = formData.get("csrfmiddlewaretoken");
  if (!renderedToken) return;
  const defaultKey = `${renderedToken}-${[...document.forms].indexOf(form)}`;
  formData.set("idempotency_key", registerSubmission(form, defaultKey));
  // Each login changes the token. The server refuses the form if that login was another user's.
  const currentToken = document.cookie.match(/(?:^|; )goldpack_csrf=([^;]+)/)?.[1];
  formData.set("csrfmiddlewaretoken", currentToken ?? renderedToken);
  if (userKey) formData.set("user_key", userKey);
});

// The server ignores a repeat, but sending one would restart an upload, or abort a login's response.
function blockDoubleSubmit(event) {
  const isRepeat = lastSubmit?.target === event.target && lastSubmit.submitter === event.submitter;
  if (!isRepeat || event.timeStamp - lastSubmit.timeStamp > DOUBLE_SUBMIT_MS) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}

addEventListener("submit", blockDoubleSubmit, { capture: true });
addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.getAttribute("method") !== "post") return;
  lastSubmit = event;
  hasSubmitted = true;
});
addEventListener("input", () => (lastSubmit = null));

// A submitted page that returns from the back/forward cache has a used key and an old base revision.
addEventListener("pageshow", ({ persisted }) => persisted && hasSubmitted && location.reload());

const expiredNotice = Object.assign(document.createElement("p"), { className: "notice bad floating", role: "alert" });
const loginLink = Object.assign(document.createElement("a"), { href: "/login/", target: "_blank" });
loginLink.append("Log in in another tab");
expiredNotice.append("Your login has expired. ", loginLink, ", then continue here.");
addEventListener("htmx:afterRequest", ({ detail: { xhr, successful } }) => {
  if (successful) expiredNotice.remove();
  else if (xhr?.status === 401 && !expiredNotice.isConnected) document.body.append(expiredNotice);
});
