// SVG line charts for the measurement page.

/* exported Chart */

/** The distances in pixels between the edges of a chart and its plot area. */
const CHART_MARGINS = {left: 36, right: 14, top: 24, bottom: 20};

/** Create an SVG element with the given attributes and children. */
function createSvgElement(tagName, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tagName);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/**
 * Compute axis ticks that are 1, 2 or 5 times a power of ten apart.
 * @param {number} minimum - The lower limit of the axis.
 * @param {number} maximum - The upper limit of the axis.
 * @param {number} targetCount - The approximate number of ticks.
 * @returns {number[]} The tick values within the limits.
 */
function computeTicks(minimum, maximum, targetCount) {
  const minStep = (maximum - minimum) / targetCount;
  const powerOfTen = 10 ** Math.floor(Math.log10(minStep));
  const step = powerOfTen * [1, 2, 5, 10].find(factor => factor * powerOfTen >= minStep);
  const firstMultiple = Math.ceil(minimum / step);
  const tickCount = Math.floor(maximum / step) - firstMultiple + 1;
  // toPrecision removes floating-point error, which would appear in the tick labels.
  return Array.from({length: tickCount}, (_, index) => Number(((firstMultiple + index) * step).toPrecision(12)));
}

/** A chart with axes, to which lines and shaded bands can be added. Its root element is `svg`. */
class Chart {
  /**
   * @param {object} options
   * @param {string} options.title - The text above the plot area.
   * @param {number} options.width - The width in pixels.
   * @param {number} options.height - The height in pixels.
   * @param {number[]} options.xRange - The minimum and maximum of the x axis.
   * @param {Array<?number>} options.yValues - The values that the y axis must include. The axis always includes 0.
   * @param {number} [options.xTickCount] - The approximate number of ticks on the x axis, or 0 for none.
   */
  constructor({title, width, height, xRange, yValues, xTickCount = width / 90}) {
    const validValues = yValues.filter(value => value !== null);
    [this.xMin, this.xMax] = xRange;
    this.yMin = validValues.reduce((minimum, value) => Math.min(minimum, value), 0);
    this.yMax = validValues.reduce((maximum, value) => Math.max(maximum, value), this.yMin + 10);
    this.height = height;
    this.plotWidth = width - CHART_MARGINS.left - CHART_MARGINS.right;
    this.plotHeight = height - CHART_MARGINS.top - CHART_MARGINS.bottom;
    this.svg = createSvgElement(
      "svg",
      {class: "chart", width, height, role: "img", "aria-label": title},
      createSvgElement("text", {class: "title", x: CHART_MARGINS.left, y: 14}, title),
    );
    for (const tick of computeTicks(this.yMin, this.yMax, 4)) {
      const y = this.toPixelY(tick);
      this.svg.append(
        createSvgElement("line", {x1: CHART_MARGINS.left, x2: width - CHART_MARGINS.right, y1: y, y2: y, stroke: "#dde3ea"}),
        createSvgElement("text", {x: CHART_MARGINS.left - 5, y: y + 4, "text-anchor": "end"}, tick),
      );
    }
    for (const tick of xTickCount ? computeTicks(this.xMin, this.xMax, xTickCount) : []) {
      this.svg.append(createSvgElement("text", {x: this.toPixelX(tick), y: height - 4, "text-anchor": "middle"}, tick));
    }
  }

  /** Convert the data coordinate `x` to pixels from the chart's left edge. */
  toPixelX(x) {
    return CHART_MARGINS.left + (x - this.xMin) / (this.xMax - this.xMin || 1) * this.plotWidth;
  }

  /** Convert the data coordinate `y` to pixels from the chart's top edge. */
  toPixelY(y) {
    return this.height - CHART_MARGINS.bottom - (y - this.yMin) / (this.yMax - this.yMin) * this.plotHeight;
  }

  /** Convert `pixelX`, measured from the chart's left edge, to a data coordinate. */
  toDataX(pixelX) {
    return this.xMin + (pixelX - CHART_MARGINS.left) / this.plotWidth * (this.xMax - this.xMin);
  }

  /** Add a vertical band between the data coordinates `startX` and `endX`, and return its `rect` element. */
  addBand(startX, endX, attributes) {
    const x = this.toPixelX(startX);
    const width = Math.max(this.toPixelX(endX) - x - 2, 1);
    const band = createSvgElement("rect", {x, width, y: CHART_MARGINS.top - 2, height: this.plotHeight + 2, ...attributes});
    return this.svg.appendChild(band);
  }

  /** Add a line through the given data points. A null in `yValues` leaves a gap. */
  addLine(xValues, yValues, color, opacity = 1) {
    const pathCommands = yValues.map((y, index) => {
      if (y === null) return "";
      const isAfterGap = index === 0 || yValues[index - 1] === null;
      return `${isAfterGap ? "M" : "L"}${this.toPixelX(xValues[index]).toFixed(1)} ${this.toPixelY(y).toFixed(1)}`;
    });
    this.svg.append(createSvgElement("path", {d: pathCommands.join(""), fill: "none", stroke: color, opacity, "stroke-width": 1.6}));
  }
}
