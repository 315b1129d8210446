// One turn: its request, steps, answer and what it waits for. It follows the turn until that ends.

import * as api from "./api.js";
import { askForm } from "./asks.js";
import { copyButton } from "./clipboard.js";
import { deliberate } from "./deliberate.js";
import { byId, drawn, h, listed, setText } from "./dom.js";
import { breakdown, cached, count, dotted, duration, short, stateWords, tokens } from "./format.js";
import { drawMarkdown } from "./markdown.js";
import { announce, report, reporting } from "./notice.js";
import { rest } from "./rest.js";
import { go } from "./route.js";
import { tree } from "./tree.js";
import { trouble } from "./trouble.js";

/** @import { Decision, PlacedTurn, Ref, TurnView } from "./types.js" */

/** The pause between two views of a turn. A long answer comes in fewer, since each holds all of it. */
const pace = { streaming: 50, working: 200, slow: 1000, stalled: 1000, charactersPerFrame: 16_000 };
/** How many failed calls are spelled out. The tree has them all. */
const failuresShown = 3;

/** @param {TurnView} view */
export const isOpen = ({ state }) => state === "working" || state === "waiting";

/**
 * @param {Ref} ref
 * @param {PlacedTurn} placed
 * @param {AbortSignal} signal ends the following
 * @param {() => void} moved is called when the turn's state has changed
 * @param {() => Promise<void>} [catchUp] shows the turn that a retry has started; without it there is no Retry
 */
export function turn(ref, { number, revision, view }, signal, moved, catchUp) {
  const steps = tree(ref, view.task);
  const [texts, notes, asks, facts, state] = [h("div", "texts"), h("div", "notes"), h("div"), h("span", "hint"), h("span", "status")];
  const backoff = h("p", "warning backoff");

  const fork = crypto.randomUUID();
  const rerun = h("button", { className: "quiet rerun", title: "Send this request again, in a fork, to the manifests as they are now. Tools run for real." }, "Rerun");
  deliberate(rerun, reporting(async () => go({ ...(await api.rerun(ref, number, fork)), original: ref.id, turn: number })));
  const retry = h("button", { className: "retry", title: "Send this request again in this session. Tools run for real." }, "Retry");
  deliberate(retry, reporting(async () => {
    leaveButton();
    await api.send(ref, { id: `retry-${view.task}`, seen: view.seen, retry: true }).finally(catchUp);
  }));
  const stop = reporting(() => api.stop(ref, view.task).finally(refresh));
  const decide = reporting(async (/** @type {Decision[]} */ decisions) => {
    leaveButton();
    asks.inert = true; // a change of mind would show, and not be sent
    // A refusal may mean that the turn was answered elsewhere, so it is read again either way.
    await api.send(ref, { seen: view.seen, task: view.task, decisions }).finally(refresh).finally(() => (asks.inert = false));
  });
  const answer = () => view.output || (view.texts.at(-1) ?? "");
  const copy = copyButton("Copy", answer);

  const element = h("article", { className: "turn", tabIndex: -1, ariaLabel: `Turn ${number}` },
    h("p", "request", view.request), steps.element, texts, notes, backoff, asks,
    h("footer", {}, state, facts, retry, copy, rerun));
  const drawTexts = listed(texts, (_, i) => String(i), markdownBlock);
  const drawAsks = drawn(asks, (/** @type {TurnView["asks"]} */ list) => [list.length > 0 && askForm(list, decide)]);
  const drawNotes = drawn(notes, (/** @type {Notes} */ lines) => lines.map(([kind, text]) => (kind === "output" ? h("pre", {}, text) : h("p", kind, text))));

  /** Moves the focus to where the next key does no harm. */
  const leaveButton = () => (catchUp ? byId("message") : element).focus({ preventScroll: true });

  let [asked, grew] = [0, 0];
  async function refresh() {
    if (signal.aborted) return;
    const mine = ++asked;
    const next = await api.watch(ref, view.task).catch((/** @type {Error} */ error) => error);
    if (mine !== asked || signal.aborted) return;
    if (!(next instanceof Error)) return show(next);
    if (next instanceof api.Refusal) report(next);
    if (!(next instanceof api.Refusal && next.status === 404)) refreshAfter(api.pause(pace.slow).then(pause));
  }

  /** @param {Promise<unknown>} wait */
  async function refreshAfter(wait) {
    const mine = asked;
    await wait;
    if (mine === asked) refresh();
  }

  function pause() {
    if (view.state === "waiting") return rest();
    if (document.hidden) return api.pause(pace.slow); // the tab's title is to say when the turn waits
    const streaming = view.unfinished && performance.now() - grew < pace.stalled;
    return api.pause(streaming ? pace.streaming * (1 + answer().length / pace.charactersPerFrame) : pace.working);
  }

  /** @param {TurnView} next */
  function show(next) {
    const before = element.dataset.state;
    if (next.texts.at(-1) !== view.texts.at(-1)) grew = performance.now();
    view = next;
    const troubled = view.state === "completed" && trouble(view);
    element.dataset.state = view.state;
    element.classList.toggle("troubled", Boolean(troubled));
    steps.update(view);
    drawTexts(view.texts);
    drawNotes(notesOn(view));
    drawAsks(view.asks);
    backoff.hidden = !view.retry;
    setText(backoff, dotted(view.retry, view.retry_in > 0 ? `${Math.ceil(view.retry_in / 1e9)} s left` : "trying now", "Stop gives up"));
    copy.hidden = !answer();
    retry.hidden = !catchUp || !(troubled || view.state === "failed" || view.state === "canceled");
    setText(state, troubled ? `Completed, with ${troubled}` : stateWords[view.state]);
    setText(facts, dotted(`turn ${number}`, view.speaker && `answered by ${view.speaker}`, duration(view.elapsed), tokens(view.usage), cached(view.usage), `revision ${short(revision)}`));
    facts.title = dotted(new Date(view.started).toLocaleString(), breakdown(view.usage));
    if (isOpen(view)) refreshAfter(pause());
    if (!before || before === view.state) return;
    announce(`Turn ${number}: ${state.textContent}`);
    moved();
  }
  show(view);
  return { element, number, revision, stop, view: () => view };
}

/** @typedef {[kind: "output" | "hint" | "warning" | "failure", text: string][]} Notes */

/** @param {TurnView} view @returns {Notes} */
function notesOn(view) {
  const failures = [...new Set(view.failures)];
  const more = failures.length - failuresShown;
  /** @param {Notes[number][0]} kind @param {(string | false)[]} texts @returns {Notes} */
  const as = (kind, ...texts) => texts.flatMap((text) => (text ? [[kind, text]] : []));
  return [
    ...as("output", view.output),
    ...as("hint", view.unfinished && !isOpen(view) && "The reply was cut off here. The model will not see this part.", ...view.remarks),
    ...as("warning", ...view.warnings, ...failures.slice(0, failuresShown), more > 0 && `${count(more, "more call")} failed.`),
    ...as("hint", view.state === "completed" && failures.length > 0 && "The answer may lack these results. If a server is down, start it and send the request again."),
    ...as("failure", view.error),
  ];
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
