// Reads a form's values as {name: [value, ...]}, and writes them back.

const EXCLUDED = "button, fieldset, output, [type=submit], [type=password], [type=file], [data-no-draft]";

const isCheckable = (control) => control.matches("[type=checkbox], [type=radio]");
export const isTextControl = (control) => !isCheckable(control) && !control.matches("select, [type=hidden]");
export const areEqual = (first, second) => JSON.stringify(first) === JSON.stringify(second);

/** Returns a Map from each name to its controls, in document order. */
export function getControls(form) {
  const controls = [...form.elements].filter(
    (control) => control.name && control.name !== "csrfmiddlewaretoken" && !control.matches(EXCLUDED),
  );
  return Map.groupBy(controls, (control) => control.name);
}

function readControl(control) {
  if (control.matches("select")) return [...control.selectedOptions].map((option) => option.value);
  return !isCheckable(control) || control.checked ? [control.value] : [];
}

export function readValues(form) {
  return Object.fromEntries([...getControls(form)].map(([name, controls]) => [name, controls.flatMap(readControl)]));
}

export function getFileNames(form) {
  return [...form.querySelectorAll("[type=file]")].flatMap((input) => [...input.files].map((file) => file.name));
}

/** Returns {rows, names} for each list of repeated rows, such as a scheme's labels. */
export function findRowLists(form) {
  const lists = [];
  for (const [name, controls] of getControls(form)) {
    if (controls.length < 2 || !isTextControl(controls[0])) continue;
    if (lists.some(({ names }) => names.includes(name))) continue;
    let container = controls[0].parentElement;
    while (!container.contains(controls[1])) container = container.parentElement;
    const rows = [...container.children].filter((row) => controls.some((control) => row.contains(control)));
    lists.push({ rows, names: [name, ...[...rows[0].querySelectorAll("[name]")].map((control) => control.name)] });
  }
  return lists;
}

function resizeRowList(rows, rowCount) {
  for (const row of rows.slice(rowCount)) row.remove();
  let lastRow = rows.at(-1);
  for (let index = rows.length; index < rowCount; index++) {
    const row = lastRow.cloneNode(true);
    for (const control of row.querySelectorAll("[name]")) {
      // A radio button in a row selects that row by its index.
      if (control.type === "radio") Object.assign(control, { checked: false, value: index });
      control.ariaLabel &&= control.ariaLabel.replace(/\d+$/, index + 1);
    }
    lastRow.after(row);
    lastRow = row;
  }
}

/** Writes the fields that `values` names, adding or removing rows where their count differs. */
export function writeValues(form, values) {
  for (const { rows, names } of findRowLists(form)) {
    if (values[names[0]]) resizeRowList(rows, values[names[0]].length);
  }
  for (const [name, controls] of getControls(form)) {
    if (!Object.hasOwn(values, name)) continue;
    const selected = new Set(values[name]);
    controls.forEach((control, index) => {
      if (isCheckable(control)) control.checked = selected.has(control.value);
      else if (control.multiple) for (const option of control.options) option.selected = selected.has(option.value);
      else control.value = values[name][index] ?? "";
    });
  }
}

function getLabel(control) {
  return (control.ariaLabel ?? control.labels?.[0]?.textContent ?? control.name).trim();
}

/** Returns a field's label and its current value, as a user reads them. */
export function describeField(controls) {
  const [first] = controls;
  if (first.type === "checkbox" && controls.length === 1) return [getLabel(first), first.checked ? "Yes" : "No"];
  if (isCheckable(first)) {
    const legend = first.closest("fieldset")?.querySelector("legend")?.textContent;
    return [legend ?? first.name, controls.filter((control) => control.checked).map(getLabel).join("\n")];
  }
  const texts = first.matches("select")
    ? [...first.selectedOptions].map((option) => option.text)
    : controls.map((control) => control.value);
  return [getLabel(first), texts.join("\n")];
}
