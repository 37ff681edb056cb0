// A browser refuses to send a file again once it has been edited, and htmx says nothing of a failure.

const failure = document.getElementById("failure");
const chooser = document.getElementById("files");

for (const name of ["htmx:sendError", "htmx:responseError"]) {
  document.addEventListener(name, () => {
    failure.hidden = false;
    failure.scrollIntoView({ block: "center" });
  });
}
document.addEventListener("htmx:beforeRequest", () => (failure.hidden = true));

// Otherwise choosing the same file again, after editing it, would count as no change.
chooser.addEventListener("click", () => (chooser.value = ""));

// On a slow connection, files can be chosen before htmx listens.
document.addEventListener("DOMContentLoaded", () => {
  if (chooser.files.length) chooser.dispatchEvent(new Event("change"));
});
