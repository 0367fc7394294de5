// The script of the evaluation report. templates/page.html defines `payload` and `player`.

/* global Player, createElement, payload, player */

const cellButtons = [...document.querySelectorAll("[data-cell]")];

/** Mark `selectedButton` as pressed, and every other button that matches `groupSelector` as not pressed. */
function setPressedButton(selectedButton, groupSelector) {
  for (const button of document.querySelectorAll(groupSelector)) button.ariaPressed = button === selectedButton;
}

/** Return the row (true class) and column (predicted class) of a confusion matrix button. */
function getCellPosition(button) {
  const [row, column] = button.dataset.cell.split("-").map(Number);
  return {row, column};
}

/** Scroll the page until the clip player is visible. */
function scrollToViewer() {
  document.getElementById("viewer").scrollIntoView({block: "nearest", behavior: "smooth"});
}

/** Play the test clip at `clipIndex`, or show a message if the report does not embed it. */
function playClip(clipIndex, descriptionSuffix = "") {
  const clip = payload.clips[clipIndex];
  const description = document.getElementById("clip-description");
  document.getElementById("player").hidden = !clip;
  if (!clip) {
    description.textContent = "These clips were omitted to limit the size of this file.";
    return;
  }
  const depthNote = clip.hasDepth && !clip.depthSprite ? " Its depth video was omitted to limit the size of this file." : "";
  description.textContent = `${clip.name}${descriptionSuffix}.${depthNote}`;
  player.loadClip(clip);
  player.play();
}

/** Create a button that plays one clip of a confusion matrix cell. */
function createClipButton({clipIndex, probability}) {
  const button = createElement("button", {}, payload.clips[clipIndex].name);
  button.onclick = () => {
    setPressedButton(button, "#clip-buttons button");
    playClip(clipIndex, `: confidence ${Math.round(100 * probability)}%`);
  };
  return button;
}

/** List the clips of a confusion matrix cell, and play the first clip. */
function selectCell(cellButton) {
  const {row, column} = getCellPosition(cellButton);
  const trueLabel = payload.labels[row];
  const predictedLabel = payload.labels[column];
  setPressedButton(cellButton, "[data-cell]");
  // Only the selected cell is in the tab order, so one press of Tab leaves the matrix.
  for (const button of cellButtons) button.tabIndex = button === cellButton ? 0 : -1;
  document.getElementById("player-title").textContent =
    trueLabel === predictedLabel ? trueLabel : `${trueLabel}, predicted as ${predictedLabel}`;
  const clipButtons = payload.clipsByCell[cellButton.dataset.cell].map(createClipButton);
  document.getElementById("clip-buttons").replaceChildren(...clipButtons);
  if (clipButtons.length) clipButtons[0].click();
  else playClip(null);
}

/**
 * Find the non-empty cell to which an arrow key moves the focus.
 * Left and right follow the reading order. Up and down go to the nearest non-empty row in that direction, and
 * within that row to the non-empty cell whose column is nearest.
 * @param {HTMLButtonElement} focusedButton - The cell that has the focus.
 * @param {string} key - The arrow key, such as "ArrowLeft".
 * @returns {HTMLButtonElement|undefined} The cell, or undefined at the edge of the matrix.
 */
function findAdjacentCell(focusedButton, key) {
  const direction = /Left|Up/.test(key) ? -1 : 1;
  if (/Left|Right/.test(key)) return cellButtons[cellButtons.indexOf(focusedButton) + direction];
  const focusedPosition = getCellPosition(focusedButton);
  const computeDistance = button => {
    const {row, column} = getCellPosition(button);
    return 1000 * Math.abs(row - focusedPosition.row) + Math.abs(column - focusedPosition.column);
  };
  const candidateButtons = cellButtons.filter(button => direction * (getCellPosition(button).row - focusedPosition.row) > 0);
  return candidateButtons.sort((a, b) => computeDistance(a) - computeDistance(b))[0];
}

/**
 * Attach the confusion matrix's click and arrow key handlers, and select the off-diagonal (misclassification) cell that
 * has the most clips in `payload.clipsByCell`.
 */
function initializeConfusionMatrix() {
  for (const button of cellButtons) {
    button.onclick = () => {
      selectCell(button);
      scrollToViewer();
    };
    button.onkeydown = event => {
      if (!event.key.startsWith("Arrow")) return;
      event.preventDefault();
      findAdjacentCell(button, event.key)?.focus();
    };
  }
  const offDiagonalButtons = cellButtons.filter(button => {
    const {row, column} = getCellPosition(button);
    return row !== column;
  });
  const countClips = button => payload.clipsByCell[button.dataset.cell].length;
  selectCell(offDiagonalButtons.sort((a, b) => countClips(b) - countClips(a))[0] ?? cellButtons[0]);
}

/** Make the buttons in the table of possible label errors play their clips. */
function initializeLabelErrors() {
  for (const button of document.querySelectorAll("[data-clip-index]")) {
    button.onclick = () => {
      setPressedButton(null, "[data-cell]");
      document.getElementById("player-title").textContent = button.dataset.title;
      document.getElementById("clip-buttons").replaceChildren();
      playClip(button.dataset.clipIndex);
      scrollToViewer();
    };
  }
}

/**
 * Create a time axis with one button per event.
 * @param {Player} eventPlayer - The player in which a button plays its event.
 * @param {object} recording - An element of `payload.recordings`.
 * @param {"true"|"detected"} eventType - Whether `events` are annotated ("true") or detected by the model.
 * @param {Array} events - The label, start and end of each event. Times are in seconds.
 * @returns {HTMLElement} A `div` in which each button's position and width show its event's time span.
 */
function createEventTrack(eventPlayer, recording, eventType, events) {
  const [recordingStart, recordingEnd] = recording.span;
  const duration = recordingEnd - recordingStart;
  const buttons = events.map(([label, start, end]) => {
    const description = `${eventType}: ${label}, ${start.toFixed(1)} to ${end.toFixed(1)} s`;
    const button = createElement("button", {title: description, ariaLabel: description}, label);
    button.onclick = () => {
      setPressedButton(button, ".event-track button");
      document.getElementById("event-title").textContent = `${recording.clip.name}, ${description}`;
      eventPlayer.loadClip(recording.clip);
      eventPlayer.playSpan(start, end);
    };
    button.style.left = `${100 * (start - recordingStart) / duration}%`;
    button.style.width = `${100 * (end - start) / duration}%`;
    // The hues of consecutive classes differ by 137.5 degrees (the golden angle). Multiples of that angle are spread
    // evenly around the colour wheel for any number of classes.
    button.style.background = `hsl(${210 + 137.5 * payload.labels.indexOf(label)} 70% 78%)`;
    return button;
  });
  return createElement("div", {className: `event-track ${eventType}`}, ...buttons);
}

/** Show the true and detected events of each recording, and play the first event. */
function initializeRecordings() {
  const eventPlayer = new Player(document.getElementById("event-player"));
  for (const recording of payload.recordings) {
    const trackContainer = createElement(
      "div",
      {},
      createEventTrack(eventPlayer, recording, "true", recording.trueEvents),
      createEventTrack(eventPlayer, recording, "detected", recording.detectedEvents),
    );
    trackContainer.style.minWidth = `${36 * recording.trueEvents.length}px`;
    document.getElementById("recordings").append(
      createElement("div", {className: "muted"}, recording.clip.name),
      createElement("div", {className: "scrollable"}, trackContainer),
    );
  }
  document.querySelector(".event-track button")?.click();
}

initializeConfusionMatrix();
initializeLabelErrors();
if (payload.recordings.length) initializeRecordings();
