// Drawing of skeletons on a canvas. This file is not an ES module, because player.js uses its top-level names as
// globals.

/* exported SkeletonRenderer */
"use strict";

/** Coordinates are serialised as int16, and this minimum value stands for NaN. player.py defines the same constant. */
const MISSING_COORDINATE = -32768;
/** The skeleton's colours by body side or role. `highlight` shows a joint's contribution to a prediction. */
const SKELETON_COLORS = {left: "#4dabf7", right: "#51cf66", center: "#d5dde7", inactive: "#5d6b7d", highlight: "#ff7a29", floor: "#2a3645"};
/** The number of evenly spaced frames from which the skeleton's bounds and initial rotation are estimated. */
const VIEW_SAMPLE_FRAMES = 60;
/** When no joint is tracked, the last valid pose stays visible for this many frames (5 s at 30 frames per second). */
const MAX_LOOKBACK_FRAMES = 150;

/** Decode Base64 `text` to an instance of `ArrayType`, such as Float32Array. */
function decodeTypedArray(text, ArrayType) {
  const binaryString = atob(text);
  const bytes = new Uint8Array(binaryString.length);
  for (let index = 0; index < binaryString.length; index++) bytes[index] = binaryString.charCodeAt(index);
  return new ArrayType(bytes.buffer);
}

/** Return the quantile of `values` at `fraction` (0 to 1), or 0 if `values` is empty. `values` is sorted in place. */
function computeQuantile(values, fraction) {
  return values.sort((a, b) => a - b)[Math.floor(fraction * (values.length - 1))] ?? 0;
}

/** Return the colour for the side of the body that `jointName` belongs to. */
function getJointColor(jointName) {
  return SKELETON_COLORS[jointName.match(/^(?:partner_)?(left|right)_/)?.[1] ?? "center"];
}

/** Draws the people of one clip. `Player` changes `yawRadians` and `zoom` between draws. */
class SkeletonRenderer {
  /**
   * @param {SerializedClip} clip - A clip that has `positions`.
   * @param {number} frameCount - The number of frames in `clip`.
   * @param {Object<string, number>} jointWeights - Each joint's contribution to a prediction, by joint name.
   *   A joint with a larger weight is drawn as a larger circle.
   */
  constructor(clip, frameCount, jointWeights) {
    this.clip = clip;
    this.jointWeights = jointWeights;
    this.zoom = 1;
    this.positions = decodeTypedArray(clip.positions, Int16Array);
    this.otherPeople = clip.otherPeople.map(({personId, positions}) => ({personId, positions: decodeTypedArray(positions, Int16Array)}));
    const sampledPoses = Array.from({length: VIEW_SAMPLE_FRAMES}, (_, sampleIndex) =>
      this.getPose(Math.floor(sampleIndex * frameCount / VIEW_SAMPLE_FRAMES)));
    this.estimateBounds(sampledPoses);
    this.yawRadians = this.estimateFrontalYaw(sampledPoses);
  }

  /** Return each joint at `frameIndex` as [x, y, z], or as null where it is missing. */
  getPose(frameIndex, positions = this.positions) {
    return this.clip.jointNames.map((_, jointIndex) => {
      const offset = 3 * (frameIndex * this.clip.jointNames.length + jointIndex);
      return positions[offset] === MISSING_COORDINATE ? null : Array.from(positions.subarray(offset, offset + 3));
    });
  }

  /**
   * Estimate the extent of the body from `poses`, with quantiles instead of extremes to exclude tracking outliers.
   * `floorY` and `topY` are the lowest and highest y coordinates. `bodySize` is the length that determines the drawing
   * scale. `shouldFollowBody` is true if the joints range horizontally over more than 1.4 times `bodySize`, in which
   * case `computeViewCenter` moves the view with the person.
   */
  estimateBounds(poses) {
    const validPoses = poses.map(pose => pose.filter(Boolean)).filter(pose => pose.length);
    const points = validPoses.flat();
    const computeAxisQuantile = (axis, fraction) => computeQuantile(points.map(point => point[axis]), fraction);
    this.floorY = computeAxisQuantile(1, 0.003);
    this.topY = computeAxisQuantile(1, 0.997);
    const horizontalRadii = validPoses.map(pose =>
      Math.max(...pose.map(point => Math.hypot(point[0] - pose[0][0], point[2] - pose[0][2]))));
    this.bodySize = Math.max(this.topY - this.floorY, 1.5 * computeQuantile(horizontalRadii, 0.9), 1);
    const horizontalRanges = [0, 2].map(axis => computeAxisQuantile(axis, 0.99) - computeAxisQuantile(axis, 0.01));
    this.shouldFollowBody = Math.max(...horizontalRanges) > 1.4 * this.bodySize;
  }

  /**
   * Return the rotation about the vertical axis, in radians, that turns the shoulders in `poses` to face the viewer,
   * plus 0.35 radians (20 degrees) for a slightly oblique view.
   */
  estimateFrontalYaw(poses) {
    const leftIndex = this.clip.jointNames.indexOf("left_shoulder");
    const rightIndex = this.clip.jointNames.indexOf("right_shoulder");
    const posesWithShoulders = poses.filter(pose => pose[leftIndex] && pose[rightIndex]);
    const [shoulderX, shoulderZ] = [0, 2].map(axis =>
      computeQuantile(posesWithShoulders.map(pose => pose[rightIndex][axis] - pose[leftIndex][axis]), 0.5));
    return Math.PI + 0.35 - Math.atan2(shoulderZ, shoulderX);
  }

  /**
   * Return the index of the latest frame that has a valid joint, among `frameIndex` and the `MAX_LOOKBACK_FRAMES`
   * frames before it. Return undefined if there is no such frame.
   */
  findLastValidFrame(frameIndex) {
    for (let index = frameIndex; index >= Math.max(frameIndex - MAX_LOOKBACK_FRAMES, 0); index--) {
      if (this.getPose(index).some(Boolean)) return index;
    }
    return undefined;
  }

  /** Return the point [x, y, z] to draw at the centre of the viewport, given the current `pose`. */
  computeViewCenter(pose) {
    const points = pose.filter(Boolean);
    const [meanX, meanY, meanZ] = [0, 1, 2].map(axis => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
    if (this.zoom > 1) return [meanX, meanY, meanZ];
    const midHeight = (this.floorY + this.topY) / 2;
    return this.shouldFollowBody ? [meanX, midHeight, meanZ] : [0, midHeight, 0];
  }

  /** Return a function that projects a point [x, y, z] to pixels [x, y] in a viewport of `width` by `height`. */
  createProjection([centerX, centerY, centerZ], width, height) {
    const scale = this.zoom * 0.78 * Math.min(height, 1.3 * width) / this.bodySize;
    const yawRadians = this.clip.axisCount === 3 ? this.yawRadians : 0;
    const cosYaw = Math.cos(yawRadians);
    const sinYaw = Math.sin(yawRadians);
    return ([x, y, z]) => {
      const lateralOffset = (x - centerX) * cosYaw - (z - centerZ) * sinYaw;
      const depthOffset = (x - centerX) * sinYaw + (z - centerZ) * cosYaw;
      // The term 0.15 * depthOffset shifts each point vertically in proportion to its depth. Without the term, all
      // points of the floor grid would have the same pixel y, and the grid would collapse to a line.
      return [width / 2 + scale * lateralOffset, height / 2 - scale * (y - centerY - 0.15 * depthOffset)];
    };
  }

  /** Draw the frame at `frameIndex` on a 2D canvas `context`, in a viewport of `width` by `height` pixels. */
  drawFrame(context, frameIndex, width, height) {
    const validFrameIndex = this.findLastValidFrame(frameIndex);
    const isTrackingLost = validFrameIndex !== frameIndex;
    Object.assign(context, {fillStyle: SKELETON_COLORS.center, font: "13px system-ui", lineCap: "round"});
    if (isTrackingLost) context.fillText("Tracking is lost in this frame", 12, 22);
    if (validFrameIndex === undefined) return;
    const pose = this.getPose(validFrameIndex);
    const viewCenter = this.computeViewCenter(pose);
    const painter = new ProjectedPainter(context, this.createProjection(viewCenter, width, height));
    if (this.clip.axisCount === 3) this.drawFloorGrid(painter, viewCenter);
    for (const {personId, positions} of this.otherPeople) {
      this.drawBones(painter, this.getPose(frameIndex, positions), {personId, isActive: false});
    }
    this.drawBones(painter, pose, {personId: this.clip.personId, isActive: !isTrackingLost});
    if (!isTrackingLost) this.drawJoints(painter, pose);
  }

  /** Draw a grid of 4 by 4 cells on the floor, centred on the grid point nearest to the view's centre. */
  drawFloorGrid(painter, [centerX, , centerZ]) {
    const spacing = this.bodySize / 6;
    const gridX = spacing * Math.round(centerX / spacing);
    const gridZ = spacing * Math.round(centerZ / spacing);
    const toFloorPoint = (column, row) => [gridX + column * spacing, this.floorY, gridZ + row * spacing];
    for (let offset = -2; offset <= 2; offset++) {
      painter.drawLine(toFloorPoint(offset, -2), toFloorPoint(offset, 2), SKELETON_COLORS.floor, 1);
      painter.drawLine(toFloorPoint(-2, offset), toFloorPoint(2, offset), SKELETON_COLORS.floor, 1);
    }
  }

  /** Draw the bones of `pose`, in grey unless `isActive`. If the clip has several people, also draw `personId`. */
  drawBones(painter, pose, {personId, isActive}) {
    for (const [startIndex, endIndex] of this.clip.edges) {
      if (!pose[startIndex] || !pose[endIndex]) continue;
      const color = isActive ? getJointColor(this.clip.jointNames[endIndex]) : SKELETON_COLORS.inactive;
      painter.drawLine(pose[startIndex], pose[endIndex], color, 4);
    }
    const highestPoint = pose.filter(Boolean).sort((a, b) => b[1] - a[1])[0];
    if (highestPoint && this.otherPeople.length) {
      painter.drawText(`person ${personId}`, highestPoint, SKELETON_COLORS.center, [-24, -14]);
    }
  }

  /**
   * Draw each joint of `pose` as a circle whose radius grows with the joint's value in `this.jointWeights` (its
   * contribution to a prediction), and label the shoulders L and R.
   */
  drawJoints(painter, pose) {
    const maxWeight = Math.max(0, ...Object.values(this.jointWeights)) || 1;
    for (const [jointIndex, point] of pose.entries()) {
      if (!point) continue;
      const jointName = this.clip.jointNames[jointIndex];
      const sideColor = getJointColor(jointName);
      const relativeWeight = Math.max(this.jointWeights[jointName] ?? 0, 0) / maxWeight;
      painter.drawCircle(point, 3.5 + 9 * relativeWeight, relativeWeight > 0.12 ? SKELETON_COLORS.highlight : sideColor);
      if (/^(left|right)_shoulder$/.test(jointName)) painter.drawText(jointName[0].toUpperCase(), point, sideColor, [-4, -10]);
    }
  }
}

/** Draws shapes at 3D points on a 2D canvas `context`, using the function `projectPoint`. Sizes are in pixels. */
class ProjectedPainter {
  constructor(context, projectPoint) {
    this.context = context;
    this.projectPoint = projectPoint;
  }

  /** Draw a straight line between two 3D points. */
  drawLine(startPoint, endPoint, color, lineWidth) {
    this.context.strokeStyle = color;
    this.context.lineWidth = lineWidth;
    this.context.beginPath();
    this.context.moveTo(...this.projectPoint(startPoint));
    this.context.lineTo(...this.projectPoint(endPoint));
    this.context.stroke();
  }

  /** Draw a filled circle around a 3D point. */
  drawCircle(point, radius, color) {
    this.context.fillStyle = color;
    this.context.beginPath();
    this.context.arc(...this.projectPoint(point), radius, 0, 2 * Math.PI);
    this.context.fill();
  }

  /** Draw `text` at an offset in pixels from a 3D point. */
  drawText(text, point, color, [offsetX, offsetY]) {
    const [x, y] = this.projectPoint(point);
    this.context.fillStyle = color;
    this.context.fillText(text, x + offsetX, y + offsetY);
  }
}
