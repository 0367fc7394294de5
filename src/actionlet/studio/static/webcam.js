// The webcam panel, which records training examples and runs the model live. Frames are sent only to the local server.

/* global createElement */

import {addSegments, openRecording, runWithProgress, setCurrentLabel} from "./actions.js";
import {html, setState, state} from "./store.js";
import {refreshState, sendRequest} from "./sync.js";
import {TextField} from "./text_field.js";

/** The delay between pressing Record and the start of the recording. */
const COUNTDOWN_SECONDS = 3;
/** The duration of a recording, unless the user stops it earlier. */
const RECORDING_SECONDS = 12;
/** The width that is requested from the webcam, and to which live frames are scaled. */
const FRAME_WIDTH_PIXELS = 640;

const previewVideo = createElement("video", {muted: true, autoplay: true, playsInline: true});

/** Return a promise that resolves after `seconds`. */
function waitSeconds(seconds) {
  return new Promise(resolve => setTimeout(resolve, 1000 * seconds));
}

/**
 * Merge `changes` into `state.webcam`, unless the panel has been closed.
 * @param {object} changes
 * @param {"idle"|"recording"|"busy"|"live"} [changes.mode] - The current activity. "busy" waits for the server.
 * @param {string} [changes.statusText] - The panel's heading.
 * @param {?number} [changes.progress] - The completed fraction of the action that the model currently detects.
 * @param {Map<string, number>} [changes.eventCounts] - The number of events detected live, by label.
 */
function updateWebcamState(changes) {
  if (state.webcam) setState({webcam: {...state.webcam, ...changes}});
}

/** Start the webcam and open the panel, or stop the webcam and close the panel. */
export async function toggleWebcam() {
  if (state.webcam) {
    for (const track of previewVideo.srcObject.getTracks()) track.stop();
    setState({webcam: null});
    return;
  }
  try {
    previewVideo.srcObject = await navigator.mediaDevices.getUserMedia({video: {width: FRAME_WIDTH_PIXELS}});
    const statusText = "Type a gesture's label, press Record, and perform it about five times, with a rest in between.";
    setState({webcam: {mode: "idle", statusText}});
  } catch (error) {
    setState({errorMessage: `The webcam cannot be used: ${error.message}`});
  }
}

/** Show `formatStatus(remainingSeconds)` every second, until `durationSeconds` have passed or the user stops. */
async function runCountdown(durationSeconds, formatStatus) {
  for (let remainingSeconds = durationSeconds; remainingSeconds > 0 && state.webcam?.mode === "recording"; remainingSeconds--) {
    updateWebcamState({statusText: formatStatus(remainingSeconds)});
    await waitSeconds(1);
  }
}

/** Record the webcam while prompting the user to repeat the gesture `label`, and resolve to the video as a Blob. */
async function captureVideo(label) {
  const recorder = new MediaRecorder(previewVideo.srcObject);
  const videoPromise = new Promise(resolve => {
    recorder.ondataavailable = event => resolve(event.data);
  });
  recorder.start();
  await runCountdown(RECORDING_SECONDS, remainingSeconds => `Repeat "${label}": ${remainingSeconds} s left`);
  if (recorder.state === "recording") recorder.stop();
  return videoPromise;
}

/** Record and upload a video, and annotate each repetition that the server finds with `state.currentLabel`. */
async function recordGesture() {
  const label = state.currentLabel;
  if (!label) {
    updateWebcamState({statusText: "Type the gesture's label first."});
    return;
  }
  updateWebcamState({mode: "recording"});
  await runCountdown(COUNTDOWN_SECONDS, remainingSeconds => `Get ready: ${remainingSeconds}`);
  if (state.webcam?.mode !== "recording") return;
  const video = await captureVideo(label);
  updateWebcamState({mode: "busy", statusText: "Estimating poses…"});
  const query = {is_mp4: video.type.includes("mp4")};
  const recording = await runWithProgress("Estimating poses…", () => sendRequest("webcam-recording", query, video));
  await refreshState();
  if (!recording) {
    updateWebcamState({mode: "idle", statusText: "The recording could not be read."});
    return;
  }
  openRecording(recording.path);
  addSegments(recording.path, label, recording.spans);
  const repetitionCount = recording.spans.length;
  const statusText = repetitionCount
    ? `Annotated ${repetitionCount} of "${label}". Record another gesture, or try the model.`
    : "No repetition was detected. Try again.";
  updateWebcamState({mode: "idle", statusText});
}

/** Show the server's response to one live frame. `results` holds the model's prediction for that frame and any completed events. */
function showLiveResults({results, isPersonDetected}) {
  const frameResult = results.find(result => "progress" in result);
  const events = results.filter(result => "end" in result);
  const eventCounts = new Map(state.webcam.eventCounts);
  for (const {label} of events) eventCounts.set(label, (eventCounts.get(label) ?? 0) + 1);
  const statusText = isPersonDetected ? frameResult.label ?? "Waiting for an action…" : "No person is detected.";
  updateWebcamState({eventCounts, progress: frameResult.progress, statusText});
}

/** Stream frames to the model until the user stops. Each request waits for the previous response, so frames never queue up. */
async function runLivePreview() {
  updateWebcamState({mode: "busy", statusText: "Training…"});
  await refreshState();
  const startResponse = await runWithProgress("Training…", () => sendRequest("live/start", {}, {}));
  const startMilliseconds = performance.now();
  const frameHeight = Math.round(FRAME_WIDTH_PIXELS * previewVideo.videoHeight / previewVideo.videoWidth);
  const canvas = createElement("canvas", {width: FRAME_WIDTH_PIXELS, height: frameHeight});
  refreshState();
  updateWebcamState({mode: startResponse ? "live" : "idle", statusText: "", eventCounts: new Map()});
  while (state.webcam?.mode === "live") {
    canvas.getContext("2d").drawImage(previewVideo, 0, 0, canvas.width, canvas.height);
    const time = (performance.now() - startMilliseconds) / 1000;
    const jpegBlob = await new Promise(resolve => canvas.toBlob(resolve, "image/jpeg", 0.8));
    const response = await sendRequest("live", {time}, jpegBlob);
    if (!response || !state.webcam) {
      updateWebcamState({mode: "idle"});
      return;
    }
    showLiveResults(response);
  }
}

/** Append `previewVideo`, which Preact does not manage, to `node`. On unmount, Preact passes null as `node`. */
function attachPreview(node) {
  if (!node) return;
  node.append(previewVideo);
  // play() rejects if the panel is closed before playback starts. The preview is then not needed, so the error is
  // ignored.
  previewVideo.play().catch(() => {});
}

/** The card with the webcam's preview and its controls. */
export function WebcamPanel() {
  const {mode, statusText, progress, eventCounts = []} = state.webcam;
  const isIdle = mode === "idle";
  return html`<section class="card" id="webcam">
    <div ref=${attachPreview} />
    <div>
      <h2 id="webcam-status" role="status">${statusText}</h2>
      ${mode === "live" && html`<progress value=${progress ?? 0} />`}
      <p id="event-counts">${[...eventCounts].map(([label, eventCount]) => `${label}: ${eventCount}`).join(", ")}</p>
      <div class="row">
        <label class="muted">
          Gesture <${TextField} id="gesture" list="label-options" size="12" value=${state.currentLabel} onCommit=${setCurrentLabel} />
        </label>
        <button id="record" class="primary" disabled=${!isIdle} onClick=${recordGesture}>Record</button>
        <button id="live-preview" disabled=${!isIdle || !state.classLabels.length} onClick=${runLivePreview}>Try the model</button>
        <button id="stop" disabled=${isIdle || mode === "busy"} onClick=${() => updateWebcamState({mode: "idle"})}>Stop</button>
      </div>
    </div>
  </section>`;
}
