// A session's turns. The latest are drawn first, and earlier ones as the reader scrolls up.

import * as api from "./api.js";
import { byId, h } from "./dom.js";
import { count, short } from "./format.js";
import { reporting } from "./notice.js";
import { rest } from "./rest.js";
import { isOpen, turn } from "./turn.js";

/** @import { PlacedTurn, Ref } from "./types.js" */
/** @import { Turn } from "./turn.js" */
/** @import { Scene } from "./main.js" */

const stage = byId("stage");

/** @param {Ref} ref @param {AbortSignal} signal @param {() => void} moved @returns {Promise<Scene>} */
export async function chat(ref, signal, moved) {
  const page = await api.turns(ref);
  /** @type {Turn[]} */
  const turns = [];
  const earlier = h("button", "quiet earlier");
  const element = h("div", "column", earlier);

  /** @param {PlacedTurn[]} placed @param {number} at */
  function insert(placed, at) {
    const added = placed.map((each) => turn(ref, each, signal, moved, catchUp));
    (turns[at - 1]?.element ?? earlier).after(...added.map((each) => each.element));
    turns.splice(at, 0, ...added);
    turns.forEach((each, i) => {
      if (i > 0 && each.revision !== turns[i - 1].revision) each.element.dataset.revised = `Manifests edited: revision ${short(each.revision)}`;
    });
    const hidden = (turns[0]?.number ?? 1) - 1;
    earlier.hidden = hidden === 0;
    earlier.textContent = count(hidden, "earlier turn");
  }

  earlier.onclick = reporting(async () => {
    const first = turns[0];
    const before = await api.turns(ref, { last: first.number - 1 });
    const top = first.element.getBoundingClientRect().top;
    insert(before.turns, 0);
    stage.scrollTop += first.element.getBoundingClientRect().top - top;
  });
  const nearTop = new IntersectionObserver((entries) => entries.at(-1)?.isIntersecting && earlier.click(), { root: stage, rootMargin: "400px" });
  nearTop.observe(earlier);
  signal.addEventListener("abort", () => nearTop.disconnect());

  /** Adds the turns that have been sent since, from here or from elsewhere. */
  async function addLatest() {
    const known = () => turns.at(-1)?.number ?? 0;
    let latest = await api.turns(ref, { count: 1 });
    const last = latest.turns[0]?.number ?? 0;
    if (last > known() + 1) latest = await api.turns(ref, { count: last - known(), last });
    insert(latest.turns.filter((each) => each.number > known()), turns.length);
    moved();
  }

  async function catchUp() {
    await addLatest();
    scrollToEnd();
  }

  async function keepUp() {
    for (await rest(); !signal.aborted; await rest()) {
      const shown = turns.at(-1)?.view();
      if (shown && isOpen(shown)) continue; // it follows itself, and none can come after it
      const latest = await api.latest(ref).catch(() => undefined);
      if (latest && latest.task !== turns.at(-1)?.view().task) await addLatest().catch(() => {}); // the next round tries again
    }
  }

  insert(page.turns, 0);
  const scrollToEnd = stickToEnd(element, signal);
  keepUp();
  return { element, session: page.session, last: () => turns.at(-1), catchUp };
}

/** Keeps the end of content in view as it grows, unless the reader has scrolled up. Returns a way back to the end.
 * @param {Element} content @param {AbortSignal} signal */
function stickToEnd(content, signal) {
  let [stuck, top] = [true, 0];
  const toEnd = () => {
    stage.scrollTop = stage.scrollHeight;
    [stuck, top] = [true, stage.scrollTop];
  };
  const noteScroll = () => {
    const atEnd = stage.scrollHeight - stage.scrollTop - stage.clientHeight < 8;
    [stuck, top] = [atEnd || (stuck && stage.scrollTop >= top), stage.scrollTop];
  };
  const growth = new ResizeObserver(() => stuck && toEnd());
  growth.observe(content);
  growth.observe(stage);
  stage.addEventListener("scroll", noteScroll, { signal });
  signal.addEventListener("abort", () => growth.disconnect());
  return toEnd;
}
