// Adds, moves and removes the label rows of a scheme's form.

const rows = document.getElementById("labels");
const add = document.getElementById("add-label");

add.addEventListener("click", () => {
  rows.append(document.getElementById("new-label").content.cloneNode(true));
  rows.lastElementChild.querySelector("[name=label_name]").focus();
});

rows.addEventListener("click", ({ target }) => {
  const row = target.closest("li");
  // The neighbour moves, not the row, so that the pressed button keeps the focus.
  if (target.dataset.row === "up" && row.previousElementSibling) row.after(row.previousElementSibling);
  if (target.dataset.row === "down" && row.nextElementSibling) row.before(row.nextElementSibling);
  if (target.dataset.row === "remove") {
    row.remove();
    add.focus();
  }
});
