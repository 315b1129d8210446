// Buttons that run tools. A click counts only if it can have been meant for the button that got it.

import { byId } from "./dom.js";

const stage = byId("stage");

/** How long a button must have been in its place, and how often that is looked at. */
const [stillMilliseconds, lookMilliseconds] = [500, 100];

/**
 * Makes a button deaf to the pointer until it has been still for a moment. The keyboard is always heard,
 * since only the keyboard brings the focus to such a button.
 * @param {HTMLButtonElement} button
 * @param {() => void} action
 */
export function deliberate(button, action) {
  let [place, since] = ["", 0];
  function armed() {
    const { x, y, width } = button.getBoundingClientRect();
    // Scrolling is the person's own act, and so is not counted.
    const now = document.hidden || width === 0 ? "" : [x, y + stage.scrollTop, stage.clientHeight].map(Math.round).join();
    if (!now || now !== place) [place, since] = [now, performance.now()];
    const still = performance.now() - since >= stillMilliseconds;
    if (button.ariaDisabled !== String(!still)) button.ariaDisabled = String(!still);
    return still;
  }
  button.ariaDisabled = "true";
  let timer = 0;
  // This fires when the button is first drawn, and when it is hidden or removed.
  new ResizeObserver(() => {
    clearInterval(timer);
    armed();
    if (button.checkVisibility()) timer = window.setInterval(armed, lookMilliseconds);
  }).observe(button);
  button.onmousedown = (event) => event.preventDefault(); // or a space, typed after a click that was ignored, would press it
  button.onclick = (event) => {
    const byKeyboard = event.detail === 0;
    if (byKeyboard || (event.detail === 1 && armed())) action();
  };
}
