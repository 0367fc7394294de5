// The studio's entry point: the top-level components, which are rendered again after every state change.

import {downloadModel, openRecording, playSegment, renameClass, trainAndProposeEvents} from "./actions.js";
import {Editor} from "./editor.js";
import {handleShortcut} from "./shortcuts.js";
import {addStateListener, countExamplesByClass, generateSegmentId, getClassHue, html, setState, state} from "./store.js";
import {refreshState} from "./sync.js";
import {TextField} from "./text_field.js";
import {render} from "./vendor/preact.js";
import {WebcamPanel, toggleWebcam} from "./webcam.js";

/** The interval at which the server's state is polled, because other tabs and programs may edit the manifest. */
const REFRESH_INTERVAL_MILLISECONDS = 3000;

/** Format `fraction` as a percentage, such as "25%" for 0.25. */
function formatPercent(fraction) {
  return `${Math.round(100 * fraction)}%`;
}

/** Return the header's description of the running task or of the model. */
function getStatusText() {
  const {model} = state.workspace;
  if (state.task) return state.task.text;
  if (!model) return "";
  return model.isStale ? "The annotations have changed since training." : `Trained on ${model.clipCount} clips.`;
}

/** The top bar, with the save status, the task progress and the global buttons. */
function Header() {
  const {task, workspace: {directoryName, manifestName, model}} = state;
  const isBusy = task !== null;
  const saveStatus = state.pendingSaveCount ? ": saving…" : manifestName && `: saved in ${manifestName}`;
  return html`<header>
    <b>actionlet studio</b>
    <span class="muted" id="save-status">${directoryName}${saveStatus}</span>
    <span class="muted" id="status" role="status">${getStatusText()}</span>
    ${task && html`<progress value=${task.progressFraction} />`}
    <button id="toggle-webcam" aria-pressed=${state.webcam !== null} onClick=${toggleWebcam}>Webcam</button>
    <button class="primary" id="train" disabled=${isBusy || !countExamplesByClass().size} onClick=${trainAndProposeEvents}>Train</button>
    ${model && html`<button id="download" disabled=${isBusy} onClick=${downloadModel}>${model.isStale ? "Train and save" : "Save model"}</button>`}
  </header>`;
}

/** The list of recordings, each with its number of labelled segments. */
function RecordingList() {
  const {recordingPaths, missingPaths, directoryLabels} = state.workspace;
  const labeledRowsByPath = Map.groupBy(state.rows.filter(row => row.label), row => row.path);
  const getBadgeText = path => {
    if (missingPaths.includes(path)) return "missing";
    return labeledRowsByPath.get(path)?.length ?? (directoryLabels[path] && "entire file");
  };
  return html`<div class="card">
    <h2>Recordings</h2>
    <div id="recordings">
      ${[...missingPaths, ...recordingPaths].map(path => html`
        <button key=${path} aria-pressed=${path === state.currentPath} onClick=${() => openRecording(path)}>
          ${path}<span class="muted">${getBadgeText(path)}</span>
        </button>`)}
    </div>
    ${!recordingPaths.length && html`<p class="muted">This directory has no recordings. Copy some into it, or press Webcam.</p>`}
  </div>`;
}

/** The list of classes, each with an editable label and its number of examples. */
function ClassList() {
  const exampleCounts = countExamplesByClass();
  return exampleCounts.size > 0 && html`<div class="card" id="classes">
    <h2>Classes</h2>
    <p class="muted">Edit a label to rename or merge its class in all recordings.</p>
    ${state.classLabels.map((label, classIndex) => exampleCounts.has(label) && html`
      <div class="class-row" key=${classIndex} style=${{"--hue": getClassHue(label)}}>
        <${TextField} aria-label="Rename ${label}" value=${label} onCommit=${newLabel => renameClass(label, newLabel)} />
        <span class="muted">${exampleCounts.get(label)}</span>
      </div>`)}
  </div>`;
}

/** One confused pair of classes, with a button that plays each misclassified segment. */
function Confusion({confusion: {trueLabel, predictedLabel, segments}}) {
  const openSegment = segment => openRecording(segment.path).then(() => playSegment(segment));
  return html`<div class="chips">
    <span>${trueLabel} predicted as ${predictedLabel}:</span>
    ${segments.map(segment => html`<button onClick=${() => openSegment(segment)}>${segment.path}, ${segment.start.toFixed(1)} s</button>`)}
  </div>`;
}

/** The model's cross-validation scores and training notes. */
function ScorePanel({model: {scores, notes}}) {
  const heading = scores
    ? `${formatPercent(scores.accuracy)} accuracy on held-out ${scores.isCrossSubject ? "subjects" : "clips"}`
    : "No score yet";
  return html`<section class="card" id="scores">
    <h2>${heading}</h2>
    ${!scores && html`<p class="muted">Cross-validation needs two classes, and a few segments of each.</p>`}
    ${scores?.isCrossSubject === false && html`<p class="muted">
      This score is optimistic for held-out subjects. To evaluate on those, set the subject of every recording, with at least two subjects in total.
    </p>`}
    ${notes.map(note => html`<p class="muted">${note}</p>`)}
    <table class="data-table">
      ${scores?.classScores.map(({label, recall, support}) => html`<tr>
        <td class="wrap">${label}</td>
        <td>${formatPercent(recall)} of ${support}</td>
        <td class="bar-cell"><div class="bar" style=${{width: formatPercent(recall)}} /></td>
      </tr>`)}
    </table>
    ${scores?.confusions.map(confusion => html`<${Confusion} confusion=${confusion} />`)}
  </section>`;
}

/** The root component. */
function App() {
  const {errorMessage, workspace: {model}} = state;
  return html`<${Header} /><main>
    <p id="error" role="alert" hidden=${!errorMessage} onClick=${() => setState({errorMessage: ""})}>${errorMessage}</p>
    <nav><${RecordingList} /><${ClassList} /></nav>
    <div id="content">
      ${state.webcam && html`<${WebcamPanel} />`}
      ${state.currentPath && html`<${Editor} />`}
      ${model && html`<${ScorePanel} model=${model} />`}
    </div>
  </main>`;
}

/** Render the page after every state change, and focus the label field whenever a new segment needs a label. */
function startRendering() {
  let previousSegmentToLabel = null;
  addStateListener(() => {
    render(html`<${App} />`, document.body);
    if (state.segmentToLabel && state.segmentToLabel !== previousSegmentToLabel) {
      const labelInput = document.getElementById("label");
      labelInput.focus({preventScroll: true});
      labelInput.select();
    }
    previousSegmentToLabel = state.segmentToLabel;
  });
}

/**
 * Load `state.proposals` from sessionStorage and store every later change, so that edited proposals survive a page
 * reload.
 */
function restoreProposals() {
  const storedJson = sessionStorage.getItem(state.workspace.directoryName) ?? "[]";
  let storedProposals = JSON.parse(storedJson).map(proposal => ({...proposal, id: generateSegmentId()}));
  setState({proposals: storedProposals});
  addStateListener(() => {
    if (state.proposals === storedProposals) return;
    storedProposals = state.proposals;
    sessionStorage.setItem(state.workspace.directoryName, JSON.stringify(storedProposals));
  });
}

/** Open the recording that the URL's fragment names, or else the first recording. */
function openInitialRecording() {
  const paths = [...state.workspace.recordingPaths, ...state.workspace.missingPaths];
  if (paths.length) openRecording(paths.find(path => `#${encodeURIComponent(path)}` === location.hash) ?? paths[0]);
}

startRendering();
document.onkeydown = handleShortcut;
window.onbeforeunload = event => {
  if (state.pendingSaveCount) event.preventDefault();
};
setInterval(() => {
  if (!document.hidden) refreshState();
}, REFRESH_INTERVAL_MILLISECONDS);
await refreshState();
restoreProposals();
openInitialRecording();
