// Buttons that copy.

import { pause } from "./api.js";
import { h } from "./dom.js";
import { reporting } from "./notice.js";

/** @param {string} label @param {() => string} text */
export function copyButton(label, text) {
  const button = h("button", "quiet", label);
  button.onclick = reporting(async () => {
    await navigator.clipboard.writeText(text());
    button.textContent = "Copied";
    await pause(1200);
    button.textContent = label;
  });
  return button;
}
