// The clip player of the HTML pages and the studio. This file is not an ES module, because the pages inline it.

/* global SkeletonRenderer, decodeTypedArray */
/* exported Player */
"use strict";

/**
 * A clip as written by player.py. Only a clip with a skeleton has `positions` and the properties after it.
 * @typedef {object} SerializedClip
 * @property {string} name - The name to display.
 * @property {string} times - The timestamps in seconds, as Base64 of float32.
 * @property {boolean} hasDepth - True if the clip has a depth video, even if `depthSprite` is absent.
 * @property {boolean} [hasColor] - True if the clip is a colour video. Only the studio sets `hasColor`.
 * @property {string} [depthSprite] - The data URL of an image with depth frames stacked vertically.
 * @property {number} [spriteFrameCount] - The number of frames in `depthSprite`.
 * @property {string} [positions] - The joint positions, as Base64 of int16 with shape (n_frames, n_joints, 3).
 * @property {string[]} [jointNames] - The joint names, in the order of `positions`.
 * @property {number[][]} [edges] - The two joint indices of each bone.
 * @property {number} [axisCount] - 2 or 3. A 2D clip has z = 0.
 * @property {?string} [personId] - The identifier of the main person.
 * @property {object[]} [otherPeople] - The `personId` and `positions` of every other tracked person.
 */

/** Create an HTML element. A string in `children` becomes a text node, so it is never parsed as markup. */
function createElement(tagName, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}

/** Plays a clip's skeleton, its video frames, or both side by side. */
class Player {
  times = [0];
  frameIndex = 0;
  isPlaying = false;
  /** Called with the current time in seconds whenever a frame is shown. */
  onTimeChange = () => {};

  /** Append a canvas and playback controls to the element `container`. */
  constructor(container) {
    this.container = container;
    this.canvas = createElement("canvas", {title: "Drag to rotate"});
    this.playButton = createElement("button", {className: "play", onclick: () => this.togglePlayback()}, "Play");
    this.slider = createElement("input", {type: "range", min: 0, value: 0, ariaLabel: "Frame"});
    this.slider.oninput = () => this.seekToFrame(Number(this.slider.value));
    this.timeDisplay = createElement("output");
    this.modeSelect = createElement("select", {ariaLabel: "Display mode", onchange: () => this.drawFrame()});
    const createButton = (text, ariaLabel, onclick) => createElement("button", {ariaLabel, onclick}, text);
    const controls = createElement(
      "div",
      {className: "controls"},
      this.playButton,
      createButton("‹", "Previous frame", () => this.seekToFrame(this.frameIndex - 1)),
      createButton("›", "Next frame", () => this.seekToFrame(this.frameIndex + 1)),
      createButton("−", "Shrink skeleton", () => this.scaleZoom(0.8)),
      createButton("+", "Enlarge skeleton", () => this.scaleZoom(1.25)),
      this.slider,
      this.timeDisplay,
      this.modeSelect,
    );
    container.classList.add("player");
    container.append(this.canvas, controls);
    this.canvas.onpointerdown = event => this.canvas.setPointerCapture(event.pointerId);
    this.canvas.onpointermove = event => {
      if (!event.buttons || !this.skeletonRenderer) return;
      this.skeletonRenderer.yawRadians += event.movementX / 120;
      this.drawFrame();
    };
    new ResizeObserver(() => this.drawFrame()).observe(this.canvas);
  }

  /** The timestamp of the current frame in seconds. */
  get time() {
    return this.times[this.frameIndex];
  }

  /**
   * Replace the current clip, and pause at its first frame.
   * @param {SerializedClip} clip - The clip to play.
   * @param {object} [options]
   * @param {Object<string, number>} [options.jointWeights] - Each joint's contribution to a prediction, by name.
   * @param {?function(number): string} [options.getImageUrl] - Returns the URL of the video frame at a time in
   *   seconds. Pass this function for a clip whose frames are not embedded in `clip.depthSprite`.
   */
  loadClip(clip, {jointWeights = {}, getImageUrl = null} = {}) {
    this.clip = clip;
    this.getImageUrl = getImageUrl;
    this.image = null;
    this.requestedImageTime = null;
    this.times = decodeTypedArray(clip.times, Float32Array);
    this.skeletonRenderer = clip.positions ? new SkeletonRenderer(clip, this.times.length, jointWeights) : null;
    if (clip.depthSprite) this.loadImage(clip.depthSprite);
    const modes = [];
    if (clip.positions) modes.push("skeleton");
    if (clip.depthSprite || getImageUrl) modes.push(clip.hasColor ? "video" : "depth");
    if (modes.length > 1) modes.unshift("both");
    this.modeSelect.replaceChildren(...modes.map(mode => new Option(mode)));
    this.modeSelect.hidden = modes.length < 2;
    this.slider.max = this.times.length - 1;
    this.seekToFrame(0);
  }

  /** Return the index of the frame nearest to `time` in seconds, by binary search. */
  findNearestFrame(time) {
    let lowIndex = 0;
    let highIndex = this.times.length - 1;
    while (highIndex - lowIndex > 1) {
      const middleIndex = (lowIndex + highIndex) >> 1;
      if (this.times[middleIndex] <= time) lowIndex = middleIndex;
      else highIndex = middleIndex;
    }
    return time - this.times[lowIndex] < this.times[highIndex] - time ? lowIndex : highIndex;
  }

  /** Pause, and show the frame at `frameIndex`. */
  seekToFrame(frameIndex) {
    this.pause();
    this.showFrame(frameIndex);
  }

  /** Pause, and show the frame nearest to `time` in seconds. */
  seekToTime(time) {
    this.seekToFrame(this.findNearestFrame(time));
  }

  /** Show the frame at `frameIndex`, clamped to the clip, and update the controls. */
  showFrame(frameIndex) {
    this.frameIndex = Math.max(0, Math.min(frameIndex, this.times.length - 1));
    this.slider.value = this.frameIndex;
    this.timeDisplay.value = `${this.time.toFixed(2)} s`;
    this.drawFrame();
    this.onTimeChange(this.time);
  }

  /** Stop playback at the current frame. */
  pause() {
    cancelAnimationFrame(this.animationRequestId);
    this.isPlaying = false;
    this.playButton.textContent = "Play";
  }

  /** Start playback at the current frame, and loop between `startTime` and `endTime` in seconds. */
  play(startTime = this.times[0], endTime = this.times.at(-1)) {
    cancelAnimationFrame(this.animationRequestId);
    this.isPlaying = true;
    this.playButton.textContent = "Pause";
    let playbackTime = this.time;
    let previousMilliseconds = performance.now();
    const advancePlayback = currentMilliseconds => {
      playbackTime += Math.max(currentMilliseconds - previousMilliseconds, 0) / 1000;
      previousMilliseconds = currentMilliseconds;
      // The last frame stays visible for 0.3 s before the loop restarts.
      if (playbackTime > endTime + 0.3 || playbackTime < startTime - 0.1) playbackTime = startTime;
      this.showFrame(this.findNearestFrame(Math.min(playbackTime, endTime)));
      this.animationRequestId = requestAnimationFrame(advancePlayback);
    };
    this.animationRequestId = requestAnimationFrame(advancePlayback);
  }

  /** Seek to `startTime`, and loop from `startTime` to `endTime` in seconds. */
  playSpan(startTime, endTime) {
    this.seekToTime(startTime);
    this.play(startTime, endTime);
  }

  /** Pause if the clip is playing, and otherwise loop the entire clip. */
  togglePlayback() {
    if (this.isPlaying) this.pause();
    else this.play();
  }

  /** Multiply the skeleton's zoom by `factor`. */
  scaleZoom(factor) {
    if (this.skeletonRenderer) this.skeletonRenderer.zoom *= factor;
    this.drawFrame();
  }

  /** Load the image at `url` and redraw. The image is discarded if another clip has been loaded meanwhile. */
  loadImage(url) {
    const image = new Image();
    const requestingClip = this.clip;
    this.isLoadingImage = true;
    image.onload = image.onerror = () => {
      this.isLoadingImage = false;
      if (requestingClip === this.clip && image.width) this.image = image;
      this.drawFrame();
    };
    image.src = url;
  }

  /** Redraw the canvas for the current frame and display mode. */
  drawFrame() {
    if (!this.clip) return;
    const {clientWidth: width, clientHeight: height} = this.canvas;
    const context = this.canvas.getContext("2d");
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.fillStyle = "#141b24";
    context.fillRect(0, 0, width, height);
    const mode = this.modeSelect.value;
    const viewportWidth = mode === "both" ? width / 2 : width;
    if (mode !== "skeleton") this.drawVideoFrame(context, width - viewportWidth, viewportWidth, height);
    if (mode === "both" || mode === "skeleton") this.skeletonRenderer.drawFrame(context, this.frameIndex, viewportWidth, height);
  }

  /** Draw the current depth or colour frame in the viewport that starts `viewportLeft` pixels from the left. */
  drawVideoFrame(context, viewportLeft, viewportWidth, viewportHeight) {
    // No image is requested while `isLoadingImage` is true. `loadImage` redraws when the pending image arrives, and that
    // redraw requests a new image if `this.time` has changed meanwhile.
    if (this.getImageUrl && !this.isLoadingImage && this.requestedImageTime !== this.time) {
      this.requestedImageTime = this.time;
      this.loadImage(this.getImageUrl(this.time));
    }
    if (!this.image) return;
    const spriteFrameCount = this.clip.spriteFrameCount ?? 1;
    const frameWidth = this.image.width;
    const frameHeight = this.image.height / spriteFrameCount;
    const spriteFrameIndex = Math.round(this.frameIndex / Math.max(this.times.length - 1, 1) * (spriteFrameCount - 1));
    // A depth frame may be up to 1.5 times as wide as the viewport, and is then cropped on both sides.
    const maxWidthRatio = this.clip.hasColor ? 1 : 1.5;
    const scale = Math.min(maxWidthRatio * viewportWidth / frameWidth, viewportHeight / frameHeight);
    const cropWidth = Math.min(frameWidth, viewportWidth / scale);
    const sourceRectangle = [(frameWidth - cropWidth) / 2, frameHeight * spriteFrameIndex, cropWidth, frameHeight];
    const targetWidth = cropWidth * scale;
    const targetHeight = frameHeight * scale;
    const targetLeft = viewportLeft + (viewportWidth - targetWidth) / 2;
    const targetTop = (viewportHeight - targetHeight) / 2;
    // "lighten" keeps the brighter of image and canvas, so black (invalid) depth pixels show the background colour.
    context.globalCompositeOperation = "lighten";
    context.drawImage(this.image, ...sourceRectangle, targetLeft, targetTop, targetWidth, targetHeight);
    context.globalCompositeOperation = "source-over";
  }
}
