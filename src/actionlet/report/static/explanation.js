// The script of the explanation page. templates/page.html defines `payload` and `player`.

/* global payload, player */

/**
 * Load a clip into the player and loop it.
 * @param {string} title - The heading above the player.
 * @param {SerializedClip} clip - The clip to play.
 * @param {Object<string, number>} jointWeights - Each joint's contribution to the prediction, by joint name.
 * @param {number[]} [span] - The start and end of the loop in seconds. The default is the entire clip.
 */
function playClip(title, clip, jointWeights, span) {
  document.getElementById("player-title").textContent = title;
  player.loadClip(clip, {jointWeights});
  if (span) player.playSpan(...span);
  else player.play();
}

for (const button of document.querySelectorAll("[data-start], [data-nearest-index]")) {
  button.onclick = () => {
    const {start, end, nearestIndex, name} = button.dataset;
    if (nearestIndex) playClip(name, payload.nearestClips[nearestIndex], {});
    else playClip("Input clip", payload.clip, payload.jointWeights, [Number(start), Number(end)]);
    document.getElementById("player").scrollIntoView({block: "nearest"});
  };
}
playClip("Input clip", payload.clip, payload.jointWeights);
