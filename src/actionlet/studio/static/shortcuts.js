// Keyboard shortcuts. Apart from undo and redo, only Delete, Backspace and Enter change an existing segment.

import {acceptProposals, createSegment, playSegment, player, redoEdit, removeSegment, setCurrentLabel, undoEdit} from "./actions.js";
import {getPendingProposals, getVisibleSegments, isProposal, resolveSpan, setState, state} from "./store.js";

/** The number of frames by which an arrow key moves while Shift is held. */
const LARGE_STEP_FRAMES = 10;

/** Return the selected segment, or undefined if no visible segment is selected. */
function getSelectedSegment() {
  return getVisibleSegments().find(segment => segment.id === state.selectedId);
}

/** Return a copy of `segments` in chronological order. */
function sortByStart(segments) {
  return segments.toSorted((a, b) => resolveSpan(a).start - resolveSpan(b).start);
}

/**
 * Play the segment after (`direction` 1) or before (`direction` -1) the selected segment. Without a selection, play the
 * first segment that ends after `player.time`, or else the first segment of the recording.
 */
function playAdjacentSegment(direction) {
  const segments = sortByStart(getVisibleSegments());
  const selectedIndex = segments.indexOf(getSelectedSegment());
  if (selectedIndex >= 0) playSegment(segments[selectedIndex + direction]);
  else playSegment(segments.find(segment => resolveSpan(segment).end > player.time) ?? segments[0]);
}

/** Accept the selected proposal, and play the next pending proposal. */
function acceptSelectedProposal() {
  const acceptedProposal = getSelectedSegment();
  acceptProposals([acceptedProposal]);
  playSegment(sortByStart(getPendingProposals()).find(proposal => proposal.start > acceptedProposal.start));
}

/** Delete the selected row, or reject the selected proposal. */
function removeSelectedSegment() {
  removeSegment(getSelectedSegment()?.id);
}

/** Move the playhead forward (`direction` 1) or backward (-1) in response to the keyboard `event`. */
function stepPlayhead(direction, event) {
  player.seekToFrame(player.frameIndex + direction * (event.shiftKey ? LARGE_STEP_FRAMES : 1));
}

/** Create a segment from `state.inPointTime` to the playhead, if the I key has set that start time. */
function createSegmentFromInPoint() {
  if (state.inPointTime !== null) createSegment(state.inPointTime, player.time, {shouldPromptForLabel: false});
}

/** The handlers that need an open recording, by lower-case `KeyboardEvent.key`. */
const RECORDING_KEY_HANDLERS = {
  " ": () => player.togglePlayback(),
  arrowleft: event => stepPlayhead(-1, event),
  arrowright: event => stepPlayhead(1, event),
  i: () => setState({inPointTime: player.time, selectedId: null}),
  o: createSegmentFromInPoint,
  n: () => playAdjacentSegment(1),
  p: () => playAdjacentSegment(-1),
  delete: removeSelectedSegment,
  backspace: removeSelectedSegment,
  escape: () => setState({inPointTime: null, segmentToLabel: null, selectedId: null}),
};

/** Return the function that handles the keyboard `event`, or null if its key has no effect in the current state. */
function findShortcutHandler(event) {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey) {
    if (key !== "z" && key !== "y") return null;
    return key === "y" || event.shiftKey ? redoEdit : undoEdit;
  }
  if (key === "enter") {
    const selectedSegment = getSelectedSegment();
    return selectedSegment && isProposal(selectedSegment) ? acceptSelectedProposal : null;
  }
  if (/^[1-9]$/.test(key)) {
    const label = state.classLabels[Number(key) - 1];
    return label ? () => setCurrentLabel(label) : null;
  }
  return state.clip ? RECORDING_KEY_HANDLERS[key] ?? null : null;
}

/** Run the shortcut for a keydown `event`, unless a text input or a select element has the focus. */
export function handleShortcut(event) {
  if (event.altKey || event.target.matches("input:not([type=range]), select")) return;
  const handler = findShortcutHandler(event);
  if (!handler) return;
  event.preventDefault();
  handler(event);
}
