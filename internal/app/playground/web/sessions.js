// The list of an agent's sessions.

import * as api from "./api.js";
import { arrowThrough, byId, h, listed, setTabStop, setText } from "./dom.js";
import { count, dotted, stateWords, when } from "./format.js";
import { explain } from "./notice.js";
import { rest } from "./rest.js";
import { href, route } from "./route.js";

/** @import { Info } from "./types.js" */

const [list, search, more] = [byId("sessions"), byId("search", HTMLInputElement), byId("more-sessions")];
const pageSize = 50;
let [limit, asked, loading] = [pageSize, 0, false];

const draw = listed(list, (/** @type {Info} */ info) => info.id, () => {
  const [title, facts] = [h("span"), h("span", "hint")];
  const element = h("a", {}, title, facts);
  return {
    element,
    update(info) {
      element.href = href(info);
      element.ariaCurrent = info.id === route().id ? "page" : null;
      setText(title, info.title || info.id);
      const state = info.cut ? "Interrupted" : info.state && info.state !== "completed" && stateWords[info.state];
      setText(facts, dotted(state, when(info.updated), count(info.turns, "turn"), info.forked_from && "fork", info.user));
    },
  };
});

/** Asks for one list at a time, since a search may read every session. */
export async function refreshSessions() {
  const [mine, { agent, id }] = [++asked, route()];
  if (loading) return;
  loading = true;
  const found = await api.sessions(agent, search.value, limit).catch((error) => ({ sessions: [], more: false, problems: [explain(error)] }));
  loading = false;
  if (mine !== asked) return void refreshSessions();
  draw(found.sessions);
  // A turn that works moves on by itself. Only the one on the stage says so.
  if (found.sessions.some((info) => info.state === "working" && !info.cut && info.id !== id)) rest().then(() => mine === asked && refreshSessions());
  setTabStop(list, list.querySelector("[aria-current]") ?? list.firstElementChild);
  more.hidden = !found.more;
  const none = search.value.trim() ? "No session matches." : "No sessions yet.";
  setText(byId("sessions-note"), found.problems[0] ?? (found.sessions.length > 0 ? "" : none));
}

list.onkeydown = (event) => void arrowThrough(event, list);
search.oninput = refreshSessions;
search.onkeydown = (event) => {
  if (event.key !== "ArrowDown" && event.key !== "Enter") return;
  event.preventDefault();
  list.querySelector("a")?.focus();
};
more.onclick = () => {
  limit += pageSize;
  refreshSessions();
};
