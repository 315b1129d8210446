// Calls the playground's server.

/** @import { CallView, Comparison, Decision, Ref, Saved, SessionList, StepView, TurnPage, TurnView, Workspace } from "./types.js" */

/** The server's answer to a request that it did not carry out. */
export class Refusal extends Error {
  /** @param {string} message @param {number} [status] */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @typedef {Record<string, string | number | undefined>} Query */

/** @param {Query} query */
export function encode(query) {
  return new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : [])));
}

/** @param {string} path @param {Query} query @param {RequestInit} [options] */
async function request(path, query, options) {
  const response = await fetch(`api/${path}?${encode(query)}`, options).catch(() => {
    throw new Error("The playground's server did not answer. It is safe to try again: nothing runs twice.");
  });
  if (!response.ok) throw new Refusal((await response.text()).trim(), response.status);
  return response;
}

/** @param {string} path @param {Query} query */
const get = async (path, query) => (await request(path, query)).json();
/** @param {string} path @param {Query} query @param {object} body */
const post = async (path, query, body) => (await request(path, query, { method: "POST", body: JSON.stringify(body) })).json();

/** @type {() => Promise<Workspace>} */
export const workspace = () => get("workspace", {});
/** @type {() => Promise<Workspace>} */
export const check = () => post("check", {}, {});
/** @type {(agent: string, search: string, limit: number) => Promise<SessionList>} */
export const sessions = (agent, search, limit) => get("sessions", { agent, search, limit });
/** @type {(ref: Ref, range?: {last?: number, count?: number}) => Promise<TurnPage>} */
export const turns = (ref, range) => get("turns", { ...ref, ...range });
/** @type {(ref: Ref, entry: number) => Promise<StepView>} */
export const step = (ref, entry) => get("step", { ...ref, entry });
/** @type {(ref: Ref) => Promise<{task: string}>} */
export const latest = (ref) => get("latest", ref);
/** @type {(ref: Ref, task: string) => Promise<TurnView>} */
export const watch = (ref, task) => get("watch", { ...ref, task });
/** @type {(task: string, scope: string) => Promise<StepView>} */
export const unanswered = (task, scope) => get("unanswered", { task, scope });
/** @type {(ref: Ref, call: string) => Promise<CallView>} */
export const call = (ref, call) => get("call", { ...ref, call });
/** @type {(fork: Ref, original: string, turn: number) => Promise<Comparison>} */
export const comparison = (fork, original, turn) => get("comparison", { ...fork, original, turn });
/** @type {(fork: Ref) => Promise<{original: string, turn: number}>} */
export const origin = (fork) => get("origin", fork);
/** @type {(ref: Ref, message: {seen: number} & ({id: string, text: string} | {id: string, retry: true} | {task: string, decisions: Decision[]})) => Promise<Ref>} */
export const send = (ref, message) => post("send", ref, message);
/** @type {(ref: Ref, turn: number, id: string) => Promise<Ref>} */
export const rerun = (ref, turn, id) => post("rerun", ref, { turn, id });
/** @type {(ref: Ref, task: string) => Promise<unknown>} */
export const stop = (ref, task) => post("stop", ref, { task });
/** @type {(ref: Ref, name: string, replace: boolean) => Promise<Saved>} */
export const save = (ref, name, replace) => post("save", ref, { name, replace });

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
