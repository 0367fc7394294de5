// Synchronisation of `state.rows` with the manifest. Edits appear on the page immediately, and are sent to the server in order.

import {collectClassLabels, generateSegmentId, setState, state} from "./store.js";

const CONNECTION_ERROR_MESSAGE =
  "The studio's server does not respond, so the last change was not saved. Restart it: all earlier annotations are saved.";

/** The promise of the last queued synchronisation task. */
let lastQueuedTask = Promise.resolve();
/** The edits that have not been sent to the server yet, oldest first. Each is an array of `SegmentChange`. */
const unsentBatches = [];

/**
 * Send a request to the JSON API. On failure, show the error message on the page.
 * @param {string} route - The URL path after "api/".
 * @param {object} [query] - The query parameters.
 * @param {Blob|object} [body] - The body of a POST request. Without `body`, the method is GET.
 * @returns {Promise<?object>} The parsed response, or null on failure.
 */
export async function sendRequest(route, query = {}, body) {
  const isBinary = body instanceof Blob;
  const fetchOptions = body && {
    method: "POST",
    headers: {"Content-Type": isBinary ? "application/octet-stream" : "application/json"},
    body: isBinary ? body : JSON.stringify(body),
  };
  const responseJson = await fetch(`api/${route}?${new URLSearchParams(query)}`, fetchOptions)
    .then(response => response.ok ? response.json() : {error: `The server rejected the request (HTTP ${response.status}).`})
    .catch(() => ({error: CONNECTION_ERROR_MESSAGE}));
  if (!responseJson.error) return responseJson;
  setState({errorMessage: responseJson.error});
  return null;
}

/** Run the async function `task` after all queued tasks have settled, and return its promise. */
function enqueueTask(task) {
  lastQueuedTask = lastQueuedTask.then(task, task);
  return lastQueuedTask;
}

/** Return a string that is equal for rows with the same manifest fields. */
function getContentKey(row) {
  return JSON.stringify([row.path, row.label, row.start, row.end, row.subject, row.person]);
}

/**
 * Replace `state.rows` and `state.workspace` with the server's data. The server sends no `id`, so each of its rows
 * takes the `id` of a local row with the same `getContentKey`, or else a new `id`.
 */
function applyServerState({segments, ...workspace}) {
  const localRowsByContent = Map.groupBy(state.rows, getContentKey);
  const rows = segments.map(segment => ({...segment, id: localRowsByContent.get(getContentKey(segment))?.shift()?.id}));
  const newRows = rows.filter(row => !row.id).sort((a, b) => a.start - b.start);
  for (const row of newRows) row.id = generateSegmentId();
  if (JSON.stringify([rows, workspace]) === JSON.stringify([state.rows, state.workspace])) return;
  Object.assign(state, {rows, workspace});
  setState({classLabels: collectClassLabels()});
}

/** Fetch the server's state after all queued edits, and apply it unless further edits are pending. */
export function refreshState() {
  return enqueueTask(async () => {
    const serverState = await sendRequest("state");
    if (serverState && !state.pendingSaveCount) applyServerState(serverState);
  });
}

/**
 * Queue changes for the manifest. If the server rejects them, the page reverts to the manifest's content.
 * @param {SegmentChange[]} changes - Changes that are already applied to `state.rows`.
 * @returns {Promise<void>} Resolves when the changes have been saved or rejected.
 */
export function saveChanges(changes) {
  unsentBatches.push(changes);
  setState({pendingSaveCount: state.pendingSaveCount + 1});
  return enqueueTask(async () => {
    // `batch` is undefined if an earlier request failed, because a failure empties `unsentBatches`.
    const batch = unsentBatches.shift();
    const response = batch && await sendRequest("changes", {}, batch);
    if (batch && !response) {
      // The unsent batches may edit rows that the rejected `batch` would have written, so they are discarded too. The
      // steps of all discarded batches are removed from `undoStack`, because they were never saved.
      const discardedBatches = [batch, ...unsentBatches.splice(0)];
      setState({undoStack: state.undoStack.filter(step => !discardedBatches.includes(step.rowChanges)), redoStack: []});
    }
    const serverState = response ?? await sendRequest("state");
    setState({pendingSaveCount: state.pendingSaveCount - 1});
    if (serverState && !state.pendingSaveCount) applyServerState(serverState);
  });
}
