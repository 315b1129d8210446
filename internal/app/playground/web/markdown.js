// Turns markdown-it's tokens into DOM nodes. No HTML is ever made or parsed, and only what is named here gets through.

import { copyButton } from "./clipboard.js";
import { h } from "./dom.js";
import MarkdownIt from "./lib/markdown-it.min.js";

/** @import { Token } from "./lib/markdown-it.min.js" */

const parser = new MarkdownIt({ html: false, breaks: true, linkify: true });
const containers = "p h1 h2 h3 h4 h5 h6 blockquote ul ol li table thead tbody tr th td em strong s".split(" ");
const safeSchemes = ["http:", "https:", "mailto:"];

/** A longer text is shown as it is. */
const maxLength = 256 * 1024;

/** Draws Markdown into parent. Blocks that have not changed stay, so a reader can select text while more arrives.
 * @param {Element} parent @param {string} source */
export function drawMarkdown(parent, source) {
  const next = h("div");
  if (source.length > maxLength) next.append(h("pre", {}, source));
  else append(next, parser.parse(source, {}));
  const [old, blocks] = [[...parent.children], [...next.children]];
  let same = 0;
  while (same < old.length && old[same].isEqualNode(blocks[same] ?? null)) same++;
  for (const block of old.slice(same)) block.remove();
  for (const block of blocks.slice(same)) parent.append(block);
}

/** Deeper nesting is flattened, since browsers crash on it. */
const maxDepth = 100;

/** @param {Element} root @param {Token[]} tokens */
function append(root, tokens) {
  const open = [root];
  for (const token of tokens) {
    const parent = open[open.length - 1];
    if (token.nesting < 0) open.pop();
    else if (token.nesting > 0) open.push(token.hidden || open.length > maxDepth ? parent : parent.appendChild(container(token)));
    else if (token.type === "inline") append(parent, token.children ?? []);
    else parent.append(leaf(token));
  }
}

/** @param {Token} token */
function container(token) {
  if (token.tag === "a") return link(String(token.attrGet("href")));
  const element = document.createElement(containers.includes(token.tag) ? token.tag : "span");
  if (element instanceof HTMLOListElement) element.start = Number(token.attrGet("start") ?? 1);
  const alignment = /^text-align:(right|center)$/.exec(String(token.attrGet("style")));
  if (alignment) element.className = alignment[1];
  return element;
}

/** @param {string} address */
function link(address) {
  const url = URL.parse(address);
  if (!url || !safeSchemes.includes(url.protocol)) return h("span");
  return h("a", { href: url.href, title: url.href, target: "_blank", rel: "noopener noreferrer" });
}

/** @param {Token} token */
function leaf(token) {
  switch (token.type) {
    case "code_inline":
      return h("code", {}, token.content);
    case "code_block":
    case "fence":
      return h("div", "code", h("pre", {}, token.content), copyButton("Copy", () => token.content));
    case "softbreak":
    case "hardbreak":
      return h("br");
    case "hr":
      return h("hr");
    case "image":
      return h("span", { className: "image", title: String(token.attrGet("src")) }, `Image not loaded: ${token.content || token.attrGet("src")}`);
    default:
      return token.content;
  }
}
