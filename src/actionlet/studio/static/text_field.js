// A text input that reports its value only when editing ends.

import {html} from "./store.js";
import {Component} from "./vendor/preact.js";

/**
 * An input whose uncommitted text survives re-rendering.
 *
 * Enter or a loss of focus passes the text to the `onCommit` prop, and Escape discards it. The optional `onClose` prop
 * is called after Enter or Escape, with the name of the key. All other props become attributes of the input.
 */
export class TextField extends Component {
  /** The text that is being typed, or null if there is none. */
  draftText = null;

  /** Clear `draftText`, and pass its previous value to `onCommit` if `shouldCommit` is true. */
  finishEditing(input, {shouldCommit}) {
    const {draftText, props} = this;
    this.draftText = null;
    // Reset `input.value`, so that discarded text, or text that `onCommit` rejects, does not stay visible. If
    // `onCommit` accepts the text, `props.value` changes, and the next render shows the new value.
    input.value = props.value ?? "";
    if (shouldCommit && draftText !== null) props.onCommit(draftText.trim().normalize());
    this.forceUpdate();
  }

  handleInput = event => {
    this.draftText = event.target.value;
  };

  handleBlur = event => this.finishEditing(event.target, {shouldCommit: true});

  handleKeyDown = event => {
    if (!["Enter", "Escape"].includes(event.key) || event.isComposing) return;
    this.finishEditing(event.target, {shouldCommit: event.key === "Enter"});
    event.target.blur();
    this.props.onClose?.(event.key);
  };

  render({value, onCommit, onClose, ...attributes}) {
    return html`<input autocomplete="off" ...${attributes} value=${this.draftText ?? value ?? ""}
      onKeyDown=${this.handleKeyDown} onInput=${this.handleInput} onBlur=${this.handleBlur} />`;
  }
}
