// The user's actions. An action that changes manifest rows or proposals (events that the model detected) is one undo step.

/* global Player, createElement */

import {
  BACKGROUND_LABEL,
  collectClassLabels,
  findSegment,
  generateSegmentId,
  getPendingProposals,
  getRecordingField,
  getRecordingRows,
  getVisibleSegments,
  isProposal,
  resolveSpan,
  roundTime,
  setState,
  state,
} from "./store.js";
import {refreshState, saveChanges, sendRequest} from "./sync.js";

/**
 * @typedef {object} SegmentChange
 * @property {Segment} [before] - The existing segment. It is absent in an insertion.
 * @property {Segment} [after] - The new content. It is absent in a deletion.
 */

/**
 * @typedef {object} HistoryStep
 * @property {string} path - The recording that was open when the step was made.
 * @property {SegmentChange[]} rowChanges - The changes to `state.rows`.
 * @property {SegmentChange[]} proposalChanges - The changes to `state.proposals`.
 */

/** The interval at which the progress of a server task is polled. */
const PROGRESS_POLL_MILLISECONDS = 300;

/** The page's only player. The editor attaches its container to the document. */
export const player = new Player(createElement("div", {id: "player"}));

/** Return a copy of `segments` with `changes` applied. */
function applyChanges(segments, changes) {
  const segmentsById = new Map(segments.map(segment => [segment.id, segment]));
  for (const {before, after} of changes) {
    if (after) segmentsById.set(after.id, after);
    else segmentsById.delete(before.id);
  }
  return [...segmentsById.values()];
}

/** Return the changes that revert `changes`. */
function invertChanges(changes) {
  return changes.map(({before, after}) => ({before: after, after: before})).reverse();
}

/** Apply a `HistoryStep` to the state, and return a promise that resolves when its rows are saved. */
function applyStep({rowChanges, proposalChanges}) {
  state.rows = applyChanges(state.rows, rowChanges);
  state.proposals = applyChanges(state.proposals, proposalChanges);
  setState({classLabels: collectClassLabels(), errorMessage: ""});
  return rowChanges.length ? saveChanges(rowChanges) : Promise.resolve();
}

/** Apply changes as one new step in the undo history, and return a promise that resolves when they are saved. */
function commitChanges(rowChanges, proposalChanges = []) {
  if (!rowChanges.length && !proposalChanges.length) return Promise.resolve();
  const step = {path: state.currentPath, rowChanges, proposalChanges};
  state.undoStack = [...state.undoStack, step];
  state.redoStack = [];
  return applyStep(step);
}

/** Revert the last step of `state[sourceKey]`, push its inverse onto `state[targetKey]`, and open its recording. */
function revertLastStep(sourceKey, targetKey) {
  const step = state[sourceKey].at(-1);
  if (!step) return;
  const inverseStep = {
    path: step.path,
    rowChanges: invertChanges(step.rowChanges),
    proposalChanges: invertChanges(step.proposalChanges),
  };
  setState({[sourceKey]: state[sourceKey].slice(0, -1), [targetKey]: [...state[targetKey], inverseStep], segmentToLabel: null});
  // In a recording of several people, the server returns the skeleton of the `person` that the manifest names. If that
  // field changes, the recording must be reloaded after the change is saved.
  const isPersonChanged = inverseStep.rowChanges.some(({before, after}) => before && after && before.person !== after.person);
  applyStep(inverseStep).then(() => isPersonChanged && openRecording(state.currentPath));
  if (step.path !== state.currentPath) openRecording(step.path);
}

/** Undo the last edit. */
export function undoEdit() {
  revertLastStep("undoStack", "redoStack");
}

/** Redo the last undone edit. */
export function redoEdit() {
  revertLastStep("redoStack", "undoStack");
}

/**
 * Return the `SegmentChange` that sets `fields` on `segment`. The change clears `raw_cells` (the row's original text in
 * the manifest), because that text no longer matches the edited row.
 */
function createUpdate(segment, fields) {
  return {before: segment, after: {...segment, ...fields, raw_cells: {}}};
}

/** Return a new manifest row that inherits the subject and the person of its recording. */
function createRow({label, start = null, end = null, id = generateSegmentId(), path = state.currentPath}) {
  return {
    id,
    path,
    label,
    start: roundTime(start),
    end: roundTime(end),
    subject: getRecordingField("subject", path),
    person: getRecordingField("person", path),
  };
}

/** Return the reason why setting `fields` on `segment` is invalid, or null if it is valid. */
function findValidationError(segment, fields) {
  if (fields.label === "") return "A segment's label must not be empty. To delete the segment, press Remove.";
  if (!("start" in fields || "end" in fields)) return null;
  const {start, end} = resolveSpan({...segment, ...fields});
  if (!(start < end)) return `A segment must end after it starts, got start ${start} s and end ${end} s.`;
  if (state.clip && (start < 0 || end > state.clip.endTime + 0.001)) {
    return `A segment must lie within the recording, which ends at ${state.clip.endTime.toFixed(2)} s.`;
  }
  return null;
}

/**
 * Edit a row or proposal, or show an error message if the result would be invalid.
 * @param {number} id - The segment's `id`.
 * @param {object} fields - New values for any of `label`, `start` and `end`.
 */
export function updateSegment(id, fields) {
  const segment = findSegment(id);
  if (!segment || Object.entries(fields).every(([fieldName, value]) => value === segment[fieldName])) return;
  const errorMessage = findValidationError(segment, fields);
  if (errorMessage) setState({errorMessage});
  else if (isProposal(segment)) commitChanges([], [createUpdate(segment, fields)]);
  else commitChanges([createUpdate(segment, fields)]);
}

/**
 * Create a segment in the open recording. If `state.currentLabel` is empty, saving waits until the user types a label.
 * @param {number} start - The start in seconds.
 * @param {number} end - The end in seconds.
 * @param {object} options
 * @param {boolean} options.shouldPromptForLabel - If true, focus the label field even if `state.currentLabel` is set.
 */
export function createSegment(start, end, {shouldPromptForLabel}) {
  if (!(roundTime(start) < roundTime(end))) return;
  const row = createRow({label: state.currentLabel, start, end});
  if (row.label) commitChanges([{after: row}]);
  setState({segmentToLabel: shouldPromptForLabel || !row.label ? row : null, selectedId: null, inPointTime: null});
}

/**
 * Make `label` the label of new segments. If a newly created segment is waiting for its label (`state.segmentToLabel`),
 * also assign `label` to that segment.
 */
export function setCurrentLabel(label) {
  const {segmentToLabel} = state;
  const savedRow = segmentToLabel && findSegment(segmentToLabel.id);
  setState({currentLabel: label, segmentToLabel: label ? null : segmentToLabel});
  if (!segmentToLabel || !label || savedRow?.label === label) return;
  if (!savedRow) {
    commitChanges([{after: {...segmentToLabel, label}}]);
    return;
  }
  const previousChange = state.undoStack.at(-1)?.rowChanges[0];
  updateSegment(segmentToLabel.id, {label});
  if (previousChange?.after?.id === segmentToLabel.id) {
    // The last two entries of `undoStack` are now the insertion of `segmentToLabel` and its relabelling. They are
    // merged into one step, so that a single undo removes the segment.
    const mergedStep = {path: segmentToLabel.path, rowChanges: [{after: findSegment(segmentToLabel.id)}], proposalChanges: []};
    setState({undoStack: [...state.undoStack.slice(0, -2), mergedStep]});
  }
}

/** Add a row with `label` to the recording at `path` for each [start, end] in `spans`. */
export function addSegments(path, label, spans) {
  commitChanges(spans.map(([start, end]) => ({after: createRow({path, label, start, end})})));
}

/**
 * Add a manifest row for each of `proposals`. The proposals stay in `state.proposals`, but `getPendingProposals` omits
 * a proposal whose time span a labelled row covers.
 */
export function acceptProposals(proposals) {
  commitChanges(proposals.map(proposal => ({after: createRow(proposal)})));
}

/**
 * Delete the row or reject the proposal with `id`. A rejection adds a row with `BACKGROUND_LABEL` over the proposal's
 * time span. That row hides the proposal, and is a training example of no action.
 */
export function removeSegment(id) {
  const segment = findSegment(id);
  if (!segment) return;
  if (isProposal(segment)) acceptProposals([{...segment, label: BACKGROUND_LABEL}]);
  else commitChanges([{before: segment}]);
}

/**
 * Set a field in the rows of the open recording. If the recording has no rows, add a row without a time span to store `value`.
 * @param {"subject"|"person"} fieldName - The field to set.
 * @param {string} value - The new value.
 * @returns {Promise<void>} Resolves when the change is saved.
 */
export function setRecordingField(fieldName, value) {
  const previousValue = getRecordingField(fieldName);
  if (value === previousValue) return Promise.resolve();
  const rows = getRecordingRows(state.currentPath);
  if (!rows.length) {
    const metadataRow = createRow({label: state.workspace.directoryLabels[state.currentPath] ?? ""});
    return commitChanges([{after: {...metadataRow, [fieldName]: value}}]);
  }
  // `previousValue` is the recording's subject or person before this edit. A row whose `fieldName` has any other
  // non-empty value describes someone else in the same recording, so that row is not changed.
  const matchingRows = rows.filter(row => [previousValue, ""].includes(row[fieldName]));
  return commitChanges(matchingRows.map(row => createUpdate(row, {[fieldName]: value})));
}

/** Make `personId` the tracked person of the open recording, and reload the recording. */
export async function selectPerson(personId) {
  await setRecordingField("person", personId);
  await openRecording(state.currentPath);
}

/** Replace `oldLabel` in all recordings. If a class with `newLabel` exists, the two classes are merged. */
export function renameClass(oldLabel, newLabel) {
  if (!newLabel || newLabel === oldLabel) return;
  const createLabelUpdates = segments =>
    segments.filter(segment => segment.label === oldLabel).map(segment => createUpdate(segment, {label: newLabel}));
  // A recording in `directoryLabels` takes its label from the name of its directory and has no row to update. The
  // directory is not renamed, so a new manifest row with `newLabel` overrides the directory's label.
  const insertions = Object.entries(state.workspace.directoryLabels)
    .filter(([path, label]) => label === oldLabel && !getRecordingRows(path).length)
    .map(([path]) => ({after: createRow({path, label: newLabel})}));
  if (!state.classLabels.includes(newLabel)) {
    state.classLabels = state.classLabels.with(state.classLabels.indexOf(oldLabel), newLabel);
  }
  if (state.currentLabel === oldLabel) state.currentLabel = newLabel;
  commitChanges([...createLabelUpdates(state.rows), ...insertions], createLabelUpdates(state.proposals));
}

/** Reassign all rows of the open recording to the recording at `path`, and open `path`. */
export async function moveRows(path) {
  await commitChanges(getRecordingRows(state.currentPath).map(row => createUpdate(row, {path})));
  await openRecording(path);
}

/** Load the recording at `path` into the editor. If it has no annotations and there is a model, request proposals. */
export async function openRecording(path) {
  setState({currentPath: path, clip: null, selectedId: null, segmentToLabel: null, inPointTime: null});
  history.replaceState(null, "", `#${encodeURIComponent(path)}`);
  player.pause();
  const clip = state.workspace.missingPaths.includes(path) ? null : await sendRequest("recording", {path});
  // The user may have opened another recording during the request.
  if (!clip || state.currentPath !== path) return;
  const getImageUrl = time => `api/frame?${new URLSearchParams({path, time})}`;
  player.loadClip(clip, {getImageUrl: clip.hasDepth || clip.hasColor ? getImageUrl : null});
  const startTime = player.times[0];
  // `endTime` is at least 0.01 s after `startTime`, even in a recording of one frame, because timeline.js divides by
  // `endTime - startTime` to position segments.
  const endTime = Math.max(player.times.at(-1), startTime + 0.01);
  setState({clip: {...clip, startTime, endTime}});
  const isUnannotated = !getVisibleSegments().length && !state.workspace.directoryLabels[path];
  if (state.workspace.model && isUnannotated && !state.task) requestProposals();
}

/** Select `segment` of the open recording, and loop it in the player. */
export function playSegment(segment) {
  if (!segment || !state.clip) return;
  const {start, end} = resolveSpan(segment);
  setState({selectedId: segment.id ?? null});
  player.playSpan(start, end);
}

/**
 * Show a status text and the server's progress while a long request runs.
 * @param {string} text - The status to show until the server reports progress.
 * @param {function(): Promise<?object>} startRequest - Sends the request.
 * @returns {Promise<?object>} The result of `startRequest`.
 */
export async function runWithProgress(text, startRequest) {
  setState({task: {text}, errorMessage: ""});
  const intervalId = setInterval(async () => {
    const [taskName, completedCount, totalCount] = (await sendRequest("progress"))?.progress ?? [];
    if (taskName && state.task) setState({task: {text: `${taskName}…`, progressFraction: completedCount / totalCount}});
  }, PROGRESS_POLL_MILLISECONDS);
  const response = await startRequest().finally(() => clearInterval(intervalId));
  setState({task: null});
  return response;
}

/**
 * Request the model's detections for the open recording, and replace its proposals with them. A proposal that the user
 * has edited is kept, and any detection that overlaps it is dropped.
 */
export async function requestProposals() {
  const path = state.currentPath;
  const response = state.clip && await runWithProgress("Detecting actions…", () => sendRequest("propose", {path}, {}));
  if (!response) return;
  // Retain the proposals of other recordings, and the proposals that the user has edited. Only an edited proposal has
  // `raw_cells`: a new proposal lacks that property, and `createUpdate` sets it to {}, which is truthy.
  const retainedProposals = state.proposals.filter(proposal => proposal.path !== path || proposal.raw_cells);
  const overlapsRetainedProposal = event =>
    retainedProposals.some(proposal => proposal.path === path && proposal.start < event.end && event.start < proposal.end);
  const newProposals = response.events
    .filter(event => !overlapsRetainedProposal(event))
    .map(({label, start, end, probability}) => ({id: generateSegmentId(), path, label, start, end, probability}));
  setState({proposals: [...retainedProposals, ...newProposals]});
}

/** Train a model once all edits are saved, and resolve to whether training succeeded. */
async function trainModel() {
  await refreshState();
  const response = await runWithProgress("Training…", () => sendRequest("train", {}, {}));
  if (!response) return false;
  await refreshState();
  return true;
}

/**
 * Train a model, and request proposals for the open recording. If the open recording is labelled and has no pending
 * proposals, open the first unlabelled recording (if any) and request proposals for that recording instead.
 */
export async function trainAndProposeEvents() {
  if (!await trainModel()) return;
  const isUnlabeled = path => !getRecordingRows(path).some(row => row.label) && !state.workspace.directoryLabels[path];
  const nextPath = state.workspace.recordingPaths.find(isUnlabeled);
  const isCurrentRecordingFinished = !isUnlabeled(state.currentPath) && !getPendingProposals().length;
  if (nextPath && isCurrentRecordingFinished) openRecording(nextPath);
  else requestProposals();
}

/** Download the model file, after retraining if the annotations have changed. */
export async function downloadModel() {
  await refreshState();
  if (state.workspace.model.isStale && !await trainModel()) return;
  createElement("a", {href: "api/model", download: "model.actionlet"}).click();
}
