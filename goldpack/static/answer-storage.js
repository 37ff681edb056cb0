// An annotator's unsaved work, in localStorage. A record is {value, note, context} plus fields of its type:
//
//   queued answer   key SAVE_URL#REVISION        sent in order by outbox.js
//   draft           key SUBMIT_URL#QUESTION_KEY  an open note, a refused answer or a proposed gap; never sent unasked
//
// Both URLs end with ?member=ID, so a page finds only the records of the member who opened it.

const PREFIX = "goldpack:";

/** Return false if the browser has disabled localStorage or its quota is exhausted. */
export function writeRecord(key, record) {
  try {
    localStorage.setItem(PREFIX + key, JSON.stringify(record));
    return true;
  } catch {
    return false;
  }
}

export function readRecord(key) {
  try {
    return JSON.parse(localStorage.getItem(PREFIX + key));
  } catch {
    return null;
  }
}

export function removeRecord(key) {
  if (readRecord(key)) localStorage.removeItem(PREFIX + key);
}

function listKeys() {
  try {
    return Object.keys(localStorage).filter((key) => key.startsWith(PREFIX)).map((key) => key.slice(PREFIX.length));
  } catch {
    return [];
  }
}

/** Return [{key, url, record}], oldest revision first. `memberUrl` is the project's API URL with ?member=ID. */
export function listRecords(memberUrl) {
  const [projectPath, query] = memberUrl.split("?");
  return listKeys()
    .filter((key) => key.startsWith(projectPath) && key.includes(`?${query}#`))
    .sort(new Intl.Collator("en", { numeric: true }).compare)
    .map((key) => ({ key, url: key.split("#")[0], record: readRecord(key) }))
    .filter(({ record }) => record);
}
