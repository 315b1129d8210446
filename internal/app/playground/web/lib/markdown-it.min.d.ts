// The part of markdown-it that the playground uses.

export interface Token {
  type: string;
  tag: string;
  nesting: 1 | 0 | -1;
  content: string;
  info: string;
  hidden: boolean;
  children: Token[] | null;
  attrGet(name: string): string | number | null;
}

export default class MarkdownIt {
  constructor(options: { html: boolean; breaks: boolean; linkify: boolean });
  parse(source: string, env: object): Token[];
}
