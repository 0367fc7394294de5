// The zoomable timeline, which draws segments over a motion graph, and the overview of the entire recording below it.

/* global MISSING_COORDINATE, computeQuantile */

import {createSegment, player, updateSegment} from "./actions.js";
import {BACKGROUND_LABEL, getClassHue, getVisibleSegments, html, isProposal, resolveSpan, roundTime, setState, state} from "./store.js";
import {Component} from "./vendor/preact.js";

/** The maximum duration that is visible when a recording is opened. */
const INITIAL_VIEW_SECONDS = 60;
/** The height of the time ruler at the top of the timeline. Dragging on the ruler seeks. */
const RULER_HEIGHT_PIXELS = 22;
/** The ruler uses the smallest of these intervals whose ticks are more than `MIN_TICK_SPACING_PIXELS` apart. */
const TICK_INTERVALS_SECONDS = [0.2, 0.5, 1, 2, 5, 10, 30, 60, 300, 600, 3600, 36000];
const MIN_TICK_SPACING_PIXELS = 60;
/** A pointer that moves no further than this horizontally makes a click, not a drag. */
const DRAG_THRESHOLD_PIXELS = 3;
/** The motion graph shows the displacement of the joints over this many frames. */
const MOTION_LAG_FRAMES = 3;

/** Return the `start` and `end` of the span between two times that may be in either order. */
function createSpan(timeA, timeB) {
  return {start: Math.min(timeA, timeB), end: Math.max(timeA, timeB)};
}

/** Return the CSS `left` and `width` of a span in an element that shows `viewDuration` seconds from `viewStart`. */
function computeSpanStyle({start, end}, viewStart, viewDuration) {
  return {left: `${100 * (start - viewStart) / viewDuration}%`, width: `${100 * (end - start) / viewDuration}%`};
}

/** Return the CSS classes of `segment` on the timeline. */
function getSegmentClasses(segment) {
  const classNames = ["timeline-segment"];
  if (isProposal(segment)) classNames.push("proposal");
  if (segment.id === state.selectedId) classNames.push("selected");
  if (segment.label === BACKGROUND_LABEL) classNames.push("background");
  return classNames.join(" ");
}

/** Return, for each frame in the player, the Euclidean norm of all joints' displacement over `MOTION_LAG_FRAMES`. */
function computeMotion() {
  const positions = player.skeletonRenderer?.positions;
  const valuesPerFrame = 3 * (player.clip.jointNames?.length ?? 0);
  return player.times.map((_, frameIndex) => {
    if (frameIndex < MOTION_LAG_FRAMES) return 0;
    let squaredDistance = 0;
    for (let index = frameIndex * valuesPerFrame; index < (frameIndex + 1) * valuesPerFrame; index++) {
      const currentValue = positions[index];
      const previousValue = positions[index - MOTION_LAG_FRAMES * valuesPerFrame];
      if (currentValue !== MISSING_COORDINATE && previousValue !== MISSING_COORDINATE) {
        squaredDistance += (currentValue - previousValue) ** 2;
      }
    }
    return Math.sqrt(squaredDistance);
  });
}

/**
 * The timeline of the recording in the `clip` prop. The editor creates a new instance for each recording.
 *
 * The component's state holds only the visible time range in seconds, and a preview of the segment being dragged.
 */
export class Timeline extends Component {
  motion = computeMotion();
  /** The value of `motion` (its 99th percentile) at which a bar of the motion graph reaches full height. */
  motionScale = computeQuantile(this.motion.slice(), 0.99) || 1;
  state = {
    viewStart: this.props.clip.startTime,
    viewDuration: Math.min(this.clipDuration, INITIAL_VIEW_SECONDS),
    draggedSegment: null,
  };

  /** The duration of the recording in seconds. */
  get clipDuration() {
    return this.props.clip.endTime - this.props.clip.startTime;
  }

  /** Convert `time` to a fraction of the visible range: 0 at the left edge and 1 at the right edge. */
  toViewFraction(time) {
    return (time - this.state.viewStart) / this.state.viewDuration;
  }

  /** Clamp `time` to the recording. */
  clampTime(time) {
    return Math.max(this.props.clip.startTime, Math.min(time, this.props.clip.endTime));
  }

  /** Return the time in seconds under the pointer of `event`. */
  getPointerTime(event) {
    const bounds = this.container.getBoundingClientRect();
    return this.state.viewStart + (event.clientX - bounds.left) / bounds.width * this.state.viewDuration;
  }

  /** Show `duration` seconds from `start`. The range is kept within the recording, and at least 1 s long if possible. */
  setViewRange(start, duration) {
    const {startTime, endTime} = this.props.clip;
    const viewDuration = Math.min(Math.max(duration, 1), this.clipDuration);
    this.setState({viewStart: Math.max(startTime, Math.min(start, endTime - viewDuration)), viewDuration});
  }

  /** Multiply the visible duration by `factor`, keeping `anchorTime` at the same position on the screen. */
  scaleView(factor, anchorTime = player.time) {
    this.setViewRange(anchorTime - (anchorTime - this.state.viewStart) * factor, this.state.viewDuration * factor);
  }

  /** Move the playhead to `time`. The style is set directly, without a Preact render, because playback calls this method on every frame. */
  movePlayhead(time) {
    this.playhead.style.left = `${100 * this.toViewFraction(time)}%`;
  }

  componentDidMount() {
    player.onTimeChange = time => {
      const {viewDuration} = this.state;
      const viewFraction = this.toViewFraction(time);
      if (viewFraction < 0 || viewFraction > 1) this.setViewRange(time - viewDuration / 5, viewDuration);
      this.movePlayhead(time);
    };
    this.resizeObserver = new ResizeObserver(() => this.componentDidUpdate());
    this.resizeObserver.observe(this.container);
  }

  componentWillUnmount() {
    player.onTimeChange = () => {};
    this.resizeObserver.disconnect();
  }

  componentDidUpdate() {
    const {clientWidth: width, clientHeight: height} = this.canvas;
    this.movePlayhead(player.time);
    // The canvas content changes only with the visible range and `width`, so the redraw is skipped if `viewKey` is
    // unchanged.
    const viewKey = `${this.state.viewStart} ${this.state.viewDuration} ${width}`;
    if (viewKey === this.drawnViewKey) return;
    this.drawnViewKey = viewKey;
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    const context = this.canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    this.drawMotionGraph(context, width, height);
    this.drawRuler(context, width);
  }

  /**
   * Draw one bar per pixel column. Its height shows the largest joint displacement (`this.motion`, from
   * `computeMotion`) among the frames in that column.
   */
  drawMotionGraph(context, width, height) {
    const {viewStart, viewDuration} = this.state;
    const findFrameAtPixel = x => player.findNearestFrame(viewStart + x / width * viewDuration);
    context.fillStyle = "#c3cedb";
    for (let x = 0; x < width; x++) {
      const maxMotion = Math.max(...this.motion.subarray(findFrameAtPixel(x), findFrameAtPixel(x + 1) + 1));
      const barHeight = (height - 40) * Math.min(maxMotion / this.motionScale, 1);
      context.fillRect(x, height, 1, -barHeight);
    }
  }

  /** Draw the ticks and labels of the time axis. */
  drawRuler(context, width) {
    const {viewStart, viewDuration} = this.state;
    const tickInterval = TICK_INTERVALS_SECONDS.find(interval => interval * width / viewDuration > MIN_TICK_SPACING_PIXELS)
      ?? TICK_INTERVALS_SECONDS.at(-1);
    context.fillStyle = "#5b6877";
    context.font = "11px system-ui";
    for (let tickIndex = Math.ceil(viewStart / tickInterval); tickIndex * tickInterval < viewStart + viewDuration; tickIndex++) {
      const time = tickIndex * tickInterval;
      const x = width * this.toViewFraction(time);
      context.fillRect(x, 0, 1, 16);
      context.fillText(`${Number(time.toFixed(1))} s`, x + 4, 14);
    }
  }

  /** Pan the view on a horizontal scroll or with Shift, and otherwise zoom around the pointer. */
  handleWheel = event => {
    event.preventDefault();
    const {viewStart, viewDuration} = this.state;
    if (event.deltaX || event.shiftKey) {
      this.setViewRange(viewStart + (event.deltaX || event.deltaY) * viewDuration / 1000, viewDuration);
    } else {
      this.scaleView(Math.exp(event.deltaY / 400), this.getPointerTime(event));
    }
  };

  /**
   * Start a drag. A drag on a segment moves or resizes it, a drag on the ruler seeks the player, and a drag anywhere
   * else creates a segment.
   */
  handlePointerDown = downEvent => {
    // The browser's default action for a pointer press changes the focus, which could take it from the label field that
    // is focused after a segment is created. The default is therefore prevented, and blur() commits any text being
    // typed.
    downEvent.preventDefault();
    document.activeElement.blur();
    const {container} = this;
    const targetId = Number(downEvent.target.closest(".timeline-segment")?.dataset.id);
    const targetSegment = getVisibleSegments().find(segment => segment.id === targetId);
    const draggedEdge = targetSegment && downEvent.target.dataset.edge;
    const originalSpan = targetSegment && resolveSpan(targetSegment);
    const downTime = this.getPointerTime(downEvent);
    const isOnRuler = downEvent.clientY - container.getBoundingClientRect().top < RULER_HEIGHT_PIXELS;
    let draggedSpan = null;
    let hasMoved = false;

    const computeDraggedSpan = time => {
      if (draggedEdge) return createSpan(time, draggedEdge === "start" ? originalSpan.end : originalSpan.start);
      if (targetSegment) {
        return createSpan(this.clampTime(originalSpan.start + time - downTime), this.clampTime(originalSpan.end + time - downTime));
      }
      return isOnRuler ? null : createSpan(this.clampTime(downTime), time);
    };

    container.setPointerCapture(downEvent.pointerId);
    container.onpointermove = event => {
      hasMoved ||= Math.abs(event.clientX - downEvent.clientX) > DRAG_THRESHOLD_PIXELS;
      if (!hasMoved) return;
      const time = this.clampTime(this.getPointerTime(event));
      draggedSpan = computeDraggedSpan(time);
      player.seekToTime(targetSegment && !draggedEdge ? draggedSpan.start : time);
      this.setState({draggedSegment: draggedSpan && {label: "", id: 0, ...targetSegment, ...draggedSpan}});
    };
    container.onpointerup = container.onpointercancel = event => {
      container.onpointermove = container.onpointerup = container.onpointercancel = null;
      this.setState({draggedSegment: null});
      if (event.type === "pointercancel") return;
      if (draggedSpan && targetSegment) {
        updateSegment(targetSegment.id, {start: roundTime(draggedSpan.start), end: roundTime(draggedSpan.end)});
        setState({selectedId: targetSegment.id});
      } else if (draggedSpan) {
        createSegment(draggedSpan.start, draggedSpan.end, {shouldPromptForLabel: true});
      } else if (!hasMoved) {
        player.seekToTime(downTime);
        setState({selectedId: targetSegment?.id ?? null});
      }
    };
  };

  /** Centre the view on the time under the pointer, while a mouse button is pressed on the overview. */
  handleOverviewPointer = event => {
    if (!event.buttons) return;
    const bounds = event.currentTarget.getBoundingClientRect();
    const {viewDuration} = this.state;
    const centerTime = this.props.clip.startTime + (event.clientX - bounds.left) / bounds.width * this.clipDuration;
    this.setViewRange(centerTime - viewDuration / 2, viewDuration);
  };

  render({clip}, {viewStart, viewDuration, draggedSegment}) {
    const viewEnd = viewStart + viewDuration;
    const segments = getVisibleSegments().filter(segment => segment.id !== draggedSegment?.id);
    if (draggedSegment) segments.push(draggedSegment);
    // A new segment is not in `state.rows` until it has a label, so `segmentToLabel` is drawn separately until then.
    if (state.segmentToLabel?.label === "") segments.push(state.segmentToLabel);
    const segmentsInView = segments.filter(segment => resolveSpan(segment).end >= viewStart && resolveSpan(segment).start <= viewEnd);
    const computeSegmentStyle = (segment, start, duration) =>
      ({...computeSpanStyle(resolveSpan(segment), start, duration), "--hue": getClassHue(segment.label)});
    return html`<div>
      <div id="timeline" ref=${node => this.container = node} onPointerDown=${this.handlePointerDown} onWheel=${this.handleWheel}>
        <canvas ref=${node => this.canvas = node} />
        ${segmentsInView.map(segment => html`
          <div key=${segment.id} class=${getSegmentClasses(segment)} data-id=${segment.id} title=${segment.label}
            style=${computeSegmentStyle(segment, viewStart, viewDuration)}>
            ${segment.label}<i data-edge="start" /><i data-edge="end" />
          </div>`)}
        <div id="playhead" ref=${node => this.playhead = node} />
      </div>
      <div class="row">
        <div id="overview" title="The entire recording" onPointerDown=${this.handleOverviewPointer} onPointerMove=${this.handleOverviewPointer}>
          ${segments.map(segment => html`<i key=${segment.id} style=${computeSegmentStyle(segment, clip.startTime, this.clipDuration)} />`)}
          <b style=${computeSpanStyle({start: viewStart, end: viewEnd}, clip.startTime, this.clipDuration)} />
        </div>
        <span class="muted" id="view-range">${viewStart.toFixed(0)} to ${viewEnd.toFixed(0)} of ${clip.endTime.toFixed(0)} s</span>
        <button aria-label="Zoom out" onClick=${() => this.scaleView(2)}>−</button>
        <button aria-label="Zoom in" onClick=${() => this.scaleView(0.5)}>+</button>
      </div>
    </div>`;
  }
}
