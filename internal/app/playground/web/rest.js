// The pause between two looks at something that is unlikely to have changed. Each look may read a bucket.

import { pause } from "./api.js";

/** A rest lasts a share of the time since the person last stirred, within these bounds. */
const [share, shortestMilliseconds, longestMilliseconds] = [0.2, 1000, 10_000];

let stirred = performance.now();
for (const type of ["focus", "keydown", "pointermove", "visibilitychange"]) addEventListener(type, () => (stirred = performance.now()), true);

/** Waits the longer the longer the page has been left alone, and for as long as it is hidden. */
export async function rest() {
  const began = performance.now();
  const isDue = (now = performance.now()) => now - began >= Math.min(share * (now - stirred), longestMilliseconds);
  do await pause(shortestMilliseconds);
  while (document.hidden || !isDue());
}
