// Puts on the stage what the address names, and keeps the rest of the page in step with it and with the manifests.

import { drawAgents, welcome } from "./agents.js";
import * as api from "./api.js";
import { chat } from "./chat.js";
import { compare, linkOrigin } from "./compare.js";
import { carryDraft, drawComposer, startComposer } from "./composer.js";
import { blank, byId, fill, h, setText } from "./dom.js";
import { drawFindings } from "./findings.js";
import { dotted, short } from "./format.js";
import { closeInspector } from "./inspector.js";
import "./keys.js";
import { dismiss, explain, reporting } from "./notice.js";
import { go, href, refOf, route } from "./route.js";
import { openSave } from "./save.js";
import { refreshSessions } from "./sessions.js";
import "./theme.js";
import { troubleFindings } from "./trouble.js";

/** @import { Info, Workspace } from "./types.js" */

/**
 * What is on the stage.
 * @typedef {object} Scene
 * @property {HTMLElement} element
 * @property {boolean} [failed] it could not be loaded
 * @property {Info} [session]
 * @property {() => import("./turn.js").Turn | undefined} [last] the turn that the composer answers to
 * @property {() => Promise<void>} [catchUp] adds the turn that a message has started; a scene without it takes none
 */

const pollMilliseconds = 700;
const [picker, saveButton] = [byId("agent", HTMLSelectElement), byId("save", HTMLButtonElement)];

/** @type {Workspace} */
let workspace = { agents: [], root: "", findings: [], checking: true, tests: "" };
/** @type {Scene} */
let scene = { element: h("div") };
let leaving = new AbortController();

/** Draws all that lies around the stage. */
function drawFrame() {
  const { original, turn } = route();
  const agent = drawAgents(workspace);
  const last = scene.last?.();
  const title = original ? `Turn ${turn}, rerun` : scene.session?.title || "New session";
  drawFindings({ ...workspace, findings: [...workspace.findings, ...troubleFindings(last?.view())] });
  drawComposer(agent, last, Boolean(scene.catchUp));
  setText(byId("title"), title);
  setText(byId("facts"), agent?.revision ? dotted(agent.model, `revision ${short(agent.revision)}`) : "");
  document.title = dotted(last?.view().state === "waiting" && "Waiting for you", title, "Bridle");
  saveButton.disabled = !last || last.view().state === "working";
}

function moved() {
  drawFrame();
  refreshSessions();
}

/** @param {AbortSignal} signal @returns {Promise<Scene>} */
async function sceneOfRoute(signal) {
  const to = route();
  if (to.original) return compare(refOf(to), to.original, to.turn ?? 0, signal, moved);
  if (to.id) return chat(refOf(to), signal, moved);
  return { element: welcome, catchUp: async () => {} };
}

async function navigate() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  if (!route().agent) history.replaceState(null, "", href({ agent: workspace.root || (workspace.agents[0]?.id ?? ""), id: "" }));
  const next = await sceneOfRoute(signal).catch((error) => ({
    failed: true,
    element: blank("This session cannot be shown", h("p", "failure", explain(error)), h("a", { href: href({ agent: route().agent, id: "" }) }, "Start a new one")),
  }));
  if (signal.aborted) return;
  scene = next;
  dismiss();
  closeInspector();
  fill(byId("stage"), scene.element);
  linkOrigin(route().original ? undefined : scene.session, signal);
  moved();
  if (document.activeElement !== picker) (scene.catchUp ? byId("message") : scene.last?.()?.element)?.focus({ preventScroll: true });
}

async function poll() {
  const offline = byId("offline");
  const [wasOffline, next] = [!offline.hidden, await api.workspace().catch(() => undefined)];
  offline.hidden = Boolean(next);
  workspace = next ?? workspace;
  // A scene that has loaded carries on by itself, and keeps what has been typed into it.
  if (next && ((wasOffline && scene.failed) || (!route().agent && next.agents.length > 0))) await navigate();
  else if (next && wasOffline) refreshSessions();
  drawFrame();
}

startComposer(async (text, id) => {
  const [to, from] = [route(), scene];
  const shown = from.session?.id === to.id ? from.last?.() : undefined; // the stage may still show the session before
  // A new session takes the id of its first message, so that sending that again makes no second one.
  const ref = await api.send({ ...refOf(to), id: to.id || id }, { id, text, seen: shown?.view().seen ?? 0 }).finally(() => from.catchUp?.().catch(() => {}));
  if (to.id) return;
  carryDraft(ref);
  go(ref);
});
picker.onchange = () => go({ agent: picker.value, id: "" });
byId("new").onclick = () => (go({ agent: route().agent, id: "" }), byId("message").focus());
byId("check-again").onclick = reporting(async () => ((workspace = await api.check()), drawFrame()));
saveButton.onclick = () => scene.session && openSave(scene.session, workspace.tests);
addEventListener("hashchange", navigate);
addEventListener("focus", refreshSessions);

// Everything is polled, since a stream would hold one of the six connections that all tabs share.
workspace = await api.workspace().catch(() => workspace);
await navigate();
for (;;) {
  await api.pause(pollMilliseconds);
  if (!document.hidden) await poll();
}
