// One turn: its request, steps, answer and what it waits for. It follows the turn for as long as that works.

import * as api from "./api.js";
import { askForm } from "./asks.js";
import { copyButton } from "./clipboard.js";
import { drawn, h, listed, setText } from "./dom.js";
import { breakdown, dotted, duration, short, stateWords, tokens } from "./format.js";
import { drawMarkdown } from "./markdown.js";
import { announce, report, reporting } from "./notice.js";
import { go } from "./route.js";
import { tree } from "./tree.js";

/** @import { Decision, PlacedTurn, Ref, TurnView } from "./types.js" */

/**
 * @param {Ref} ref
 * @param {PlacedTurn} placed
 * @param {AbortSignal} signal ends the following
 * @param {() => void} moved is called when the turn's state has changed
 */
export function turn(ref, { number, revision, view }, signal, moved) {
  const steps = tree(ref, view.task);
  const [texts, notes, asks, facts, state] = [h("div", "texts"), h("div"), h("div"), h("span", "hint"), h("span", "status")];

  const rerun = h("button", { className: "quiet rerun", title: "Send this request again, in a fork, to the manifests as they are now. Tools run for real." }, "Rerun");
  rerun.onclick = reporting(async () => go({ ...(await api.rerun(ref, number)), original: ref.id, turn: number }));
  const stop = reporting(async () => show(await api.stop(ref, view.task)));
  const decide = reporting(async (/** @type {Decision[]} */ decisions) => {
    // A refusal may mean that the turn was answered elsewhere, so it is read again either way.
    await api.send(ref, { task: view.task, decisions }).finally(() => {
      element.focus({ preventScroll: true });
      show({ ...view, state: "working", asks: [] });
    });
  });
  const answer = () => view.output || (view.texts.at(-1) ?? "");
  const copy = copyButton("Copy", answer);

  const element = h("article", { className: "turn", tabIndex: -1, ariaLabel: `Turn ${number}` },
    h("p", "request", view.request), steps.element, texts, notes, asks,
    h("footer", {}, state, facts, copy, rerun));
  const drawTexts = listed(texts, (_, i) => String(i), markdownBlock);
  const drawAsks = drawn(asks, (/** @type {TurnView["asks"]} */ list) => [list.length > 0 && askForm(list, decide)]);
  const drawNotes = drawn(notes, (/** @type {Pick<TurnView, "output" | "error" | "warnings">} */ { output, error, warnings }) => [
    output && h("pre", {}, output),
    ...warnings.map((warning) => h("p", "warning", warning)),
    error && h("p", "failure", error),
  ]);

  /** @param {TurnView} next */
  function show(next) {
    const before = element.dataset.state;
    if (before && before !== "working" && before !== "waiting") return; // a late view of a turn that has ended
    view = next;
    element.dataset.state = view.state;
    steps.update(view);
    drawTexts(view.texts);
    drawNotes({ output: view.output, error: view.error, warnings: view.warnings });
    drawAsks(view.asks);
    copy.hidden = !answer();
    setText(state, stateWords[view.state]);
    setText(facts, dotted(`turn ${number}`, duration(view.elapsed), tokens(view.usage), `revision ${short(revision)}`));
    facts.title = dotted(new Date(view.started).toLocaleString(), breakdown(view.usage));
    if (before === view.state) return;
    if (view.state === "working") api.watch(ref, view.task, signal, show).catch(report);
    if (before) {
      announce(`Turn ${number}: ${stateWords[view.state]}`);
      moved();
    }
  }
  show(view);
  return { element, number, revision, stop, view: () => view };
}

function markdownBlock() {
  const element = h("div", "markdown");
  let shown = "";
  return {
    element,
    /** @param {string} text */
    update(text) {
      if (text !== shown) drawMarkdown(element, (shown = text));
    },
  };
}

/** @typedef {ReturnType<typeof turn>} Turn */
