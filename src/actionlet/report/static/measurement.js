// The script of the measurement page. templates/page.html defines `payload` and `player`.

/* global Chart, createElement, payload, player */

/**
 * @typedef {object} JointAngle
 * @property {string} name - The angle's name, such as "left_knee_flexion".
 * @property {Array<?number>} degrees - The angle at each of `RepetitionSet.times`, or null where the angle is missing.
 * @property {Array<Array<?number>>} repetitionDegrees - The curve of each repetition, resampled to a common length.
 */

/**
 * The repetitions of one exercise in one recording, as written by measurement_page.py.
 * @typedef {object} RepetitionSet
 * @property {string} title - The recording's name and the exercise's label.
 * @property {number} clipIndex - The index of the recording in `payload.clips`.
 * @property {boolean} isInImagePlane - True if the angles were measured on 2D positions rather than 3D positions.
 * @property {number[][]} spans - The start and end of each repetition in seconds.
 * @property {string[][]} table - A header row, one row per repetition, and rows of summary statistics.
 * @property {number[]} times - The sample times of the curves in seconds.
 * @property {JointAngle[]} angles - The angles to plot.
 */

const setSelect = document.getElementById("repetition-set");

/** Return the line colour for the side of the body that `angleName` belongs to. */
function getAngleColor(angleName) {
  if (angleName.startsWith("left")) return "#1971c2";
  if (angleName.startsWith("right")) return "#2b8a3e";
  return "#495057";
}

/** Plot all repetitions of a `JointAngle` on a normalised time axis. Later repetitions are more opaque. */
function createOverlayChart(angle) {
  const curves = angle.repetitionDegrees;
  const title = angle.name.replaceAll("_", " ");
  const chart = new Chart({title, width: 250, height: 180, xRange: [0, 1], yValues: curves.flat(), xTickCount: 0});
  for (const [repetitionIndex, degrees] of curves.entries()) {
    const normalizedTimes = degrees.map((_, pointIndex) => pointIndex / (degrees.length - 1));
    const opacity = 0.2 + 0.8 * (repetitionIndex + 1) / curves.length;
    chart.addLine(normalizedTimes, degrees, getAngleColor(angle.name), opacity);
  }
  return chart;
}

/**
 * Plot a `JointAngle` over the entire recording, with a shaded band per repetition. The returned chart's `playhead` is
 * the vertical line that `showSelectedSet` moves to the player's current time.
 */
function createTimeSeriesChart(angle, {spans, times}) {
  const chart = new Chart({
    title: angle.name.replaceAll("_", " "),
    width: Math.max(document.getElementById("curves").clientWidth, 24 * spans.length),
    height: 140,
    xRange: [times[0], times.at(-1)],
    yValues: angle.degrees,
  });
  for (const [start, end] of spans) chart.addBand(start, end, {fill: "#5b6877", opacity: 0.1});
  chart.addLine(times, angle.degrees, getAngleColor(angle.name));
  chart.playhead = chart.addBand(0, 0, {fill: "#1d2733"});
  chart.svg.onclick = event => player.seekToTime(chart.toDataX(event.clientX - chart.svg.getBoundingClientRect().left));
  return chart;
}

/** Create a button that loops one repetition, whose `span` is its start and end in seconds. */
function createPlayButton(repetitionNumber, span) {
  const playRepetition = () => {
    player.playSpan(...span);
    document.getElementById("player").scrollIntoView({block: "nearest"});
  };
  return createElement("button", {onclick: playRepetition, ariaLabel: `Play repetition ${repetitionNumber}`}, `▶ ${repetitionNumber}`);
}

/** Create a row of the measurement table. Row 0 is the header, and a repetition's row starts with a play button. */
function createTableRow(cellTexts, rowIndex, spans) {
  const span = spans[rowIndex - 1];
  const cells = cellTexts.map((text, columnIndex) => {
    const content = span && columnIndex === 0 ? createPlayButton(text, span) : text;
    return createElement(rowIndex === 0 ? "th" : "td", {}, content);
  });
  return createElement("tr", {}, ...cells);
}

/** Show the charts, table and recording of the `RepetitionSet` that is selected in `setSelect`. */
function showSelectedSet() {
  const repetitionSet = payload.repetitionSets[setSelect.selectedIndex];
  const {angles, spans, table} = repetitionSet;
  const timeSeriesCharts = angles.map(angle => createTimeSeriesChart(angle, repetitionSet));
  const tableRows = table.map((cellTexts, rowIndex) => createTableRow(cellTexts, rowIndex, spans));
  document.getElementById("image-plane-warning").hidden = !repetitionSet.isInImagePlane;
  document.getElementById("overlays").replaceChildren(...angles.map(angle => createOverlayChart(angle).svg));
  document.getElementById("curves").replaceChildren(...timeSeriesCharts.map(chart => chart.svg));
  document.getElementById("repetition-table").replaceChildren(...tableRows);
  player.onTimeChange = time => {
    for (const chart of timeSeriesCharts) chart.playhead.setAttribute("x", chart.toPixelX(time));
  };
  player.loadClip(payload.clips[repetitionSet.clipIndex]);
}

/** Fill in the heading, list each `RepetitionSet` in `setSelect`, and show the set with the most repetitions. */
function initializePage() {
  const repetitionCounts = payload.repetitionSets.map(({spans}) => spans.length);
  const totalCount = repetitionCounts.reduce((sum, repetitionCount) => sum + repetitionCount);
  const setCount = repetitionCounts.length;
  const heading = `${totalCount} ${totalCount === 1 ? "repetition" : "repetitions"}`;
  document.getElementById("repetition-count").textContent = setCount > 1 ? `${heading} in ${setCount} sets` : heading;
  document.getElementById("set-selector").hidden = setCount === 1;
  setSelect.append(...payload.repetitionSets.map(({title, spans}) => new Option(`${title} (${spans.length})`)));
  setSelect.selectedIndex = repetitionCounts.indexOf(Math.max(...repetitionCounts));
  setSelect.onchange = showSelectedSet;
  showSelectedSet();
}

initializePage();
