// Sends answers in order, and retries until the server has committed or refused each one.
// A queued answer is also in localStorage, so closing the tab or losing the network loses nothing.

import { readRecord, removeRecord, writeRecord } from "./answer-storage.js";

const REQUEST_TIMEOUT_MS = 15000;
const MIN_RETRY_DELAY_MS = 500;
const MAX_RETRY_DELAY_MS = 4000;

let queue = [];
let isDraining = false;
let cancelRetryDelay = () => {};

/** Emits "result" with {entry, body} or {entry, problem, retry}. On a refusal, the listener must keep the answer. */
export const events = new EventTarget();
export const getQueueLength = () => queue.length;

function csrfToken() {
  // Read afresh each time, because logging in again in another tab changes it.
  return document.cookie.match(/(?:^|; )goldpack_csrf=([^;]*)/)?.[1] ?? "";
}

/** Resolves to {body} on success, or to {problem, retry, needsLogin}. */
export async function request(method, url, body = {}) {
  try {
    const response = await fetch(url, {
      method,
      headers: { "Content-Type": "application/json", "X-CSRFToken": csrfToken() },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    if (response.ok) return { body: response.status === 204 ? {} : await response.json() };
    if (response.status === 401 || response.status === 403) {
      return { problem: "Your login has ended. Log in again, and keep this tab open.", retry: true, needsLogin: true };
    }
    const { error } = await response.json();
    return { problem: error.message, retry: response.status >= 500 || response.status === 429 };
  } catch {
    // No answer, or one that is not the server's: both mean trying again.
  }
  return { problem: "The server cannot be reached.", retry: true };
}

const getStorageKey = ({ url, answer }) => `${url}#${answer.revision}`;

/** Queue `entry`, which is {url, answer, context} and any fields that the "result" listener needs. */
export function send(entry) {
  writeRecord(getStorageKey(entry), { ...entry.answer, context: entry.context });
  queue.push(entry);
  if (!isDraining) drainQueue();
}

/** Send the queue now. Resolves to the result of the first attempt that fails, or to {} once the queue is empty. */
export function flushQueue() {
  if (!queue.length) return Promise.resolve({});
  cancelRetryDelay();
  return new Promise((resolve) => {
    events.addEventListener("result", function onResult({ detail }) {
      if (!detail.problem && queue.length) return;
      events.removeEventListener("result", onResult);
      resolve(detail);
    });
  });
}

function removeStoredEntry(entry) {
  // Another tab may have queued a different answer for the same revision.
  const record = readRecord(getStorageKey(entry));
  if (record?.value === entry.answer.value && record.note === entry.answer.note) removeRecord(getStorageKey(entry));
}

async function drainQueue() {
  isDraining = true;
  let delay = MIN_RETRY_DELAY_MS;
  while (queue.length) {
    const [entry] = queue;
    const result = await request("PUT", entry.url, entry.answer);
    // Later answers to the same question build on the refused revision, so they are refused with it.
    const finished = result.retry ? [] : result.problem ? queue.filter(({ url }) => url === entry.url) : [entry];
    queue = queue.filter((each) => !finished.includes(each));
    events.dispatchEvent(new CustomEvent("result", { detail: { entry, ...result } }));
    finished.forEach(removeStoredEntry);
    if (result.retry) {
      await new Promise((resolve) => {
        cancelRetryDelay = resolve;
        setTimeout(resolve, delay);
      });
    }
    delay = result.retry ? Math.min(delay * 2, MAX_RETRY_DELAY_MS) : MIN_RETRY_DELAY_MS;
  }
  isDraining = false;
}
