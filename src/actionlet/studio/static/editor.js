// The editor of the open recording: its player, its timeline and its list of segments.

import {
  acceptProposals,
  moveRows,
  playSegment,
  player,
  redoEdit,
  removeSegment,
  requestProposals,
  selectPerson,
  setCurrentLabel,
  setRecordingField,
  undoEdit,
  updateSegment,
} from "./actions.js";
import {
  BACKGROUND_LABEL,
  countExamplesByClass,
  getClassHue,
  getPendingProposals,
  getRecordingField,
  getVisibleSegments,
  html,
  isProposal,
  roundTime,
  setState,
  state,
} from "./store.js";
import {TextField} from "./text_field.js";
import {Timeline} from "./timeline.js";

/**
 * Wrap a click `handler` so that it ignores the second click of a double click (`event.detail` is the click count).
 * When the first click removes a row, the next row moves under the pointer and would receive the second click.
 */
function ignoreRepeatedClicks(handler) {
  return event => {
    if (event.detail <= 1) handler();
  };
}

/**
 * Parse `text` as seconds, and store it in `segment[fieldName]`, where `fieldName` is "start" or "end". Empty text sets
 * a manifest row's time to null (the start or end of the recording), and is an error for a proposal.
 */
function commitTime(segment, fieldName, text) {
  const time = text ? Number(text.replace(",", ".")) : null;
  if (Number.isNaN(time) || (time === null && isProposal(segment))) {
    setState({errorMessage: `A segment's ${fieldName} must be a number of seconds, such as 11.3, got "${text}".`});
  } else {
    updateSegment(segment.id, {[fieldName]: roundTime(time)});
  }
}

/**
 * The editable fields and the buttons of `segment`: a manifest row, or a proposal (an event that the model detected).
 */
function SegmentRow({segment}) {
  const selectionClass = segment.id === state.selectedId ? "selected" : "";
  const backgroundClass = segment.label === BACKGROUND_LABEL ? "background" : "";
  return html`<div class="segment-row ${selectionClass} ${backgroundClass}" style=${{"--hue": getClassHue(segment.label)}}>
    <${TextField} aria-label="label" list="label-options" value=${segment.label} onCommit=${label => updateSegment(segment.id, {label})} />
    ${["start", "end"].map(fieldName => html`
      <${TextField} aria-label=${fieldName} inputmode="decimal" value=${segment[fieldName]} onCommit=${text => commitTime(segment, fieldName, text)} />`)}
    <span>
      <button onClick=${() => playSegment(segment)}>Play</button>
      ${isProposal(segment) && html`<button class="primary" onClick=${ignoreRepeatedClicks(() => acceptProposals([segment]))}>
        Accept ${Math.round(100 * segment.probability)}%
      </button>`}
      <button onClick=${ignoreRepeatedClicks(() => removeSegment(segment.id))}>${isProposal(segment) ? "Reject" : "Remove"}</button>
    </span>
  </div>`;
}

/** The field and the per-class buttons that set the label of new segments. */
function LabelSelector() {
  const exampleCounts = countExamplesByClass();
  const commitLabel = text => {
    // A `text` from 1 to 9 selects the class at that position in `state.classLabels`, unless a class has that digit as its label.
    const isShortcutDigit = /^[1-9]$/.test(text) && !exampleCounts.has(text);
    const shortcutLabel = isShortcutDigit ? state.classLabels[Number(text) - 1] : null;
    setCurrentLabel(shortcutLabel || text);
  };
  const closeLabelPrompt = key => {
    if (key === "Escape" || state.segmentToLabel?.label) setState({segmentToLabel: null});
  };
  return html`<div class="row">
    <label class="muted">
      Label <${TextField} id="label" list="label-options" size="16" placeholder="such as wave"
        value=${state.currentLabel} onCommit=${commitLabel} onClose=${closeLabelPrompt} />
    </label>
    <datalist id="label-options">${[...exampleCounts.keys()].map(label => html`<option value=${label} />`)}</datalist>
    <div class="chips" id="class-buttons">
      ${state.classLabels.map((label, classIndex) => exampleCounts.has(label) && html`
        <button key=${label} style=${{"--hue": getClassHue(label)}} aria-pressed=${label === state.currentLabel} onClick=${() => setCurrentLabel(label)}>
          ${classIndex < 9 ? `${classIndex + 1} ` : ""}${label}
        </button>`)}
    </div>
  </div>`;
}

/** Return the instruction for the user's next step. */
function getHintText() {
  const {segmentToLabel, inPointTime} = state;
  const directoryLabel = state.workspace.directoryLabels[state.currentPath];
  if (segmentToLabel?.label) return `Saved as ${segmentToLabel.label}. Type another label, or press Enter.`;
  if (segmentToLabel) return "Type this segment's label, and press Enter.";
  if (inPointTime !== null) return `The segment starts at ${inPointTime.toFixed(2)} s. Press O where the action ends.`;
  if (getVisibleSegments().length) return "Drag a segment or its edges to change it. With a few segments of each class, press Train.";
  if (directoryLabel) return `This entire recording is labelled ${directoryLabel} by its class directory. Segments would replace that label.`;
  return "Drag across an action on the timeline to annotate it. The grey graph shows motion.";
}

/** The notice for a recording that the manifest lists but that does not exist, with a control to move its rows. */
function MissingRecordingNotice() {
  return html`<p>
    This file is no longer in the directory, so its segments are excluded from training.
    <label> If it was renamed, move them to <select id="move-target" onChange=${event => moveRows(event.target.value)}>
      <option value="">…</option>
      ${state.workspace.recordingPaths.map(path => html`<option value=${path}>${path}</option>`)}
    </select></label>
  </p>`;
}

/** The number of pending proposals, with buttons to request and accept them. */
function ProposalControls() {
  const proposalCount = getPendingProposals().length;
  const statusText = proposalCount
    ? `${proposalCount} proposed, shown dashed. Correct them, then accept or reject.`
    : "No proposals are pending.";
  return html`<div class="row">
    <span id="proposal-status">${statusText}</span>
    <button id="propose" disabled=${state.task !== null} onClick=${requestProposals}>Detect actions</button>
    <button id="accept-all" disabled=${!proposalCount} onClick=${() => acceptProposals(getPendingProposals())}>Accept all</button>
  </div>`;
}

/** The selector of the tracked person in a `clip` with several people. */
function PersonSelector({clip}) {
  return html`<label class="muted">
    Track <select id="person" value=${clip.personId} onChange=${event => selectPerson(event.target.value)}>
      ${clip.personIds.map(personId => html`<option value=${personId}>person ${personId}</option>`)}
    </select>
  </label>`;
}

/** Append the player's container, which Preact does not manage, to `node`. On unmount, Preact passes null as `node`. */
function attachPlayer(node) {
  node?.append(player.container);
}

/** The card with all controls of the open recording. */
export function Editor() {
  const {clip, currentPath, workspace} = state;
  return html`<section class="card" id="editor">
    <div class="row">
      <h2 id="recording-name" title=${clip?.notes.join("\n")}>${currentPath}</h2>
      ${clip?.personIds.length > 1 && html`<${PersonSelector} clip=${clip} />`}
      <label class="muted">
        Subject <${TextField} key=${currentPath} id="subject" size="8" placeholder="optional"
          value=${getRecordingField("subject")} onCommit=${subject => setRecordingField("subject", subject)} />
      </label>
      <button id="undo" disabled=${!state.undoStack.length} onClick=${undoEdit}>Undo</button>
      <button id="redo" disabled=${!state.redoStack.length} onClick=${redoEdit}>Redo</button>
    </div>
    ${workspace.missingPaths.includes(currentPath) && html`<${MissingRecordingNotice} />`}
    <div hidden=${!clip} ref=${attachPlayer} />
    ${clip && html`<${Timeline} key=${clip} clip=${clip} /><${LabelSelector} /><p class="muted" id="hint">${getHintText()}</p>`}
    ${clip && (workspace.model || getPendingProposals().length > 0) && html`<${ProposalControls} />`}
    <div id="segments">${getVisibleSegments().map(segment => html`<${SegmentRow} key=${segment.id} segment=${segment} />`)}</div>
    <p class="muted shortcuts">
      <kbd>Space</kbd> play <kbd>←</kbd><kbd>→</kbd> step <kbd>I</kbd><kbd>O</kbd> start and end a new segment${" "}
      <kbd>1</kbd>–<kbd>9</kbd> label the next segment <kbd>N</kbd><kbd>P</kbd> next and previous${" "}
      <kbd>Enter</kbd> accept <kbd>Del</kbd> remove <kbd>Ctrl Z</kbd> undo
    </p>
  </section>`;
}
