// The delegation tree of a turn, with a bar for each step's time.

import { arrowThrough, h, listed, setTabStop, setText } from "./dom.js";
import { breakdown, duration, revealed, tokens } from "./format.js";
import { inspect, inspected, refreshInspector } from "./inspector.js";

/** @import { Ref, Row, TurnView } from "./types.js" */

/** @param {Ref} ref @param {string} task */
export function tree(ref, task) {
  const element = h("div", { className: "tree", role: "tree", ariaLabel: "Steps" });
  let span = 1;
  const draw = listed(element, (/** @type {Row} */ row) => row.key, () => step(ref, task, () => span));

  element.addEventListener("focusin", (event) => setTabStop(element, /** @type {Element} */ (event.target)));
  element.onkeydown = (event) => {
    const moved = arrowThrough(event, element);
    if (moved && inspected()) moved.click();
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    /** @type {HTMLElement} */ (event.target).click();
  };
  return {
    element,
    /** @param {TurnView} view */
    update(view) {
      span = Math.max(view.elapsed, 1);
      element.hidden = view.rows.length === 0;
      draw(view.rows);
      if (!element.querySelector("[tabindex='0']")) setTabStop(element, element.firstElementChild);
    },
  };
}

/** @param {Ref} ref @param {string} task @param {() => number} span the time that the whole width stands for */
function step(ref, task, span) {
  const [name, state, note, preview, used, time, bar] = ["name", "state", "note", "preview", "tokens", "time", "bar"].map((part) => h("span", part));
  const label = h("span", "label", h("span", "mark"), name, state, note, preview);
  const element = h("div", { className: "step", role: "treeitem", tabIndex: -1 }, label, used, time, h("span", "track", bar));
  return {
    element,
    /** @param {Row} row */
    update(row) {
      const changed = element.dataset.state !== row.state;
      Object.assign(element.dataset, { kind: row.kind, state: row.state });
      element.ariaLevel = String(row.depth + 1);
      element.onclick = () => inspect(ref, task, row, element);
      label.style.setProperty("--depth", String(row.depth));
      setText(name, revealed(row.name));
      setText(state, row.state === "ok" || row.state === "working" ? "" : row.state);
      setText(note, row.note);
      setText(preview, row.call ? revealed(row.preview) : row.preview);
      setText(used, tokens(row.usage));
      setText(time, row.relayed || (row.kind === "tool" && row.state === "waiting") ? "" : duration(row.elapsed));
      used.title = breakdown(row.usage);
      bar.style.marginLeft = `min(${(100 * row.start) / span()}%, 100% - 3px)`;
      bar.style.width = `${(100 * row.elapsed) / span()}%`;
      if (changed) refreshInspector(element);
    },
  };
}
