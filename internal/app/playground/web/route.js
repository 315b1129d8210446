// The page's address, which is all of its state.

import { encode } from "./api.js";

/** @import { Ref } from "./types.js" */

/** A session, which is new if it has no id. With `original`, its turn of that number is compared with that session's.
 * @typedef {Ref & {original?: string, turn?: number}} Route */

/** @returns {Route} */
export function route() {
  const { agent = "", id = "", user, original, turn } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return { agent, id, user, original, turn: Number(turn) };
}

/** @param {Route} to */
export const href = ({ agent, id, user, original, turn }) => `#${encode({ agent, id, user, original, turn })}`;

/** @param {Route} to */
export function go(to) {
  location.hash = href(to);
}

/** @param {Ref} ref @returns {Ref} */
export const refOf = ({ agent, id, user }) => ({ agent, id, user });
