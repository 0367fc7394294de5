// The application state and its selectors. Components only read `state`. Actions change it with `setState`.

import htm from "./vendor/htm.js";
import {h} from "./vendor/preact.js";

/** The template tag with which components write their markup. */
export const html = htm.bind(h);
/** The label of a rejected proposal. Training uses segments with this label as examples of no action. */
export const BACKGROUND_LABEL = "(no action)";
/**
 * A proposal (a detected event that awaits review) is hidden once an annotated segment of the manifest overlaps
 * more than this fraction of the proposal's duration.
 */
const MAX_COVERED_FRACTION = 0.3;

/**
 * A manifest row, or a proposal: an event that the model detected and the user has not yet accepted or rejected.
 * @typedef {object} Segment
 * @property {number} id - An identifier that exists only in the browser and is preserved across edits.
 * @property {string} path - The recording's path within the workspace.
 * @property {string} label - The class. It is empty in a row that holds only metadata of the recording.
 * @property {?number} start - The start in seconds, or null for the start of the recording.
 * @property {?number} end - The end in seconds, or null for the end of the recording.
 * @property {string} [subject] - The identifier of the performer. Only manifest rows have `subject`.
 * @property {string} [person] - The identifier of the tracked person. Only manifest rows have `person`.
 * @property {Object<string, string>} [raw_cells] - The row's text in the manifest. An edit sets it to an empty object.
 * @property {number} [probability] - The model's confidence. Only proposals have it.
 */

/**
 * The server's state, except for the manifest's rows.
 * @typedef {object} WorkspaceState
 * @property {string} directoryName - The name of the workspace's directory.
 * @property {?string} manifestName - The manifest's file name, or null if there is none yet.
 * @property {string[]} recordingPaths - The recordings that exist.
 * @property {string[]} missingPaths - The recordings that the manifest lists but that do not exist.
 * @property {Object<string, string>} directoryLabels - By path, the label of each recording that has no manifest row and
 *   takes its label from the name of its directory.
 * @property {?object} model - The result of `TrainingSession.get_state` in training.py.
 */

export const state = {
  /** @type {WorkspaceState} */
  workspace: {recordingPaths: [], missingPaths: [], directoryLabels: {}, model: null},
  /** @type {Segment[]} The manifest's rows, including edits that the server has not confirmed yet. */
  rows: [],
  /** @type {Segment[]} The proposals for all recordings, including the user's corrections. */
  proposals: [],
  /** The labels in order of first appearance. A label's index determines its hue and its shortcut key (1 to 9). */
  classLabels: [],
  /** The path of the open recording. */
  currentPath: null,
  /** The open recording as a `SerializedClip` with `startTime` and `endTime`, or null until it has loaded. */
  clip: null,
  /** The `id` of the selected segment. */
  selectedId: null,
  /** The label that the next new segment gets. */
  currentLabel: "",
  /** The newly created segment that receives the text typed in the label field, or null. */
  segmentToLabel: null,
  /** The time in seconds at which the I key started a new segment. */
  inPointTime: null,
  /** @type {HistoryStep[]} */
  undoStack: [],
  /** @type {HistoryStep[]} */
  redoStack: [],
  /** The number of edits that are queued or being sent. */
  pendingSaveCount: 0,
  /** The `text` and `progressFraction` of the running server task, or null. */
  task: null,
  errorMessage: "",
  /** The state of the webcam panel, or null while the panel is closed. */
  webcam: null,
};

const listeners = [];
let lastSegmentId = 0;

/** Register `listener` to be called after every `setState`. */
export function addStateListener(listener) {
  listeners.push(listener);
}

/** Merge `changes` into `state`, and notify the listeners. */
export function setState(changes) {
  Object.assign(state, changes);
  for (const listener of listeners) listener();
}

/** Return a segment `id` that is greater than every previously generated `id`. */
export function generateSegmentId() {
  return ++lastSegmentId;
}

/** Round `time` in seconds to milliseconds, as the server does. Null stays null. */
export function roundTime(time) {
  return time === null ? null : Number(time.toFixed(3));
}

/** Return the manifest's rows for the recording at `path`. */
export function getRecordingRows(path) {
  return state.rows.filter(row => row.path === path);
}

/** Return the first non-empty value of `fieldName` ("subject" or "person") in a recording's rows, or "". */
export function getRecordingField(fieldName, path = state.currentPath) {
  return getRecordingRows(path).find(row => row[fieldName])?.[fieldName] ?? "";
}

/** Return the `start` and `end` of `segment`, with null replaced by the limits of the open recording. */
export function resolveSpan(segment) {
  return {start: segment.start ?? state.clip?.startTime ?? 0, end: segment.end ?? state.clip?.endTime ?? 0};
}

/**
 * Return the hue of a class in degrees. Consecutive classes differ by 137.5 degrees (the golden angle), whose multiples
 * are spread evenly around the colour wheel for any number of classes.
 */
export function getClassHue(label) {
  return 210 + 137.5 * Math.max(state.classLabels.indexOf(label), 0);
}

/** Return a Map from each label, except the background label, to its number of training examples. */
export function countExamplesByClass() {
  const exampleCounts = new Map();
  for (const label of [...state.rows.map(row => row.label), ...Object.values(state.workspace.directoryLabels)]) {
    if (label && label !== BACKGROUND_LABEL) exampleCounts.set(label, (exampleCounts.get(label) ?? 0) + 1);
  }
  return exampleCounts;
}

/** Return `state.classLabels`, followed by the labels in use that are missing from `state.classLabels`. */
export function collectClassLabels() {
  return [...new Set([...state.classLabels, ...countExamplesByClass().keys()])];
}

/**
 * Return the open recording's proposals (detected events) that still need review. A proposal is omitted if a labelled
 * manifest row overlaps more than `MAX_COVERED_FRACTION` of the proposal's duration.
 */
export function getPendingProposals() {
  const labeledSpans = getRecordingRows(state.currentPath).filter(row => row.label).map(resolveSpan);
  const isCovered = proposal => labeledSpans.some(span => {
    const overlapSeconds = Math.min(proposal.end, span.end) - Math.max(proposal.start, span.start);
    return overlapSeconds > MAX_COVERED_FRACTION * (proposal.end - proposal.start);
  });
  return state.proposals.filter(proposal => proposal.path === state.currentPath && !isCovered(proposal));
}

/**
 * Return the labelled rows and pending proposals of the open recording, sorted by `id`. An edit never changes `id`, so
 * a segment keeps its position in the list when its times or label change.
 */
export function getVisibleSegments() {
  const labeledRows = getRecordingRows(state.currentPath).filter(row => row.label);
  return [...labeledRows, ...getPendingProposals()].sort((a, b) => a.id - b.id);
}

/** Return the row or proposal with `id`, or undefined. */
export function findSegment(id) {
  return state.rows.find(row => row.id === id) ?? state.proposals.find(proposal => proposal.id === id);
}

/** Return whether `segment` is a proposal rather than a manifest row. */
export function isProposal(segment) {
  return "probability" in segment;
}
