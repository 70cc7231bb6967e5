// Draws the Markdown that agents commonly write. Whatever else there is stays as it was written.

import { h } from "./dom.js";

const CODE_SPAN = /`([^`\n]+)`/;

// prose draws one of midwatch's own sentences, whose only markup is `code`.
export function prose(text) {
  return (text ?? "").split(CODE_SPAN).map((piece, i) => (i % 2 ? h("code", piece) : piece));
}

// sentence begins one of the server's clauses with a capital, unless it begins with a command.
export const sentence = (clause) => clause.replace(/^[a-z]/, (letter) => letter.toUpperCase());

// Lengths are bounded, so that a line of unclosed marks does not take the square of its length.
const INLINE = new RegExp([
  /`(?<code>[^`\n]{1,500})`/,
  /\*\*(?<strong>[^*\n]{1,500})\*\*/,
  /(?<![\w*])\*(?<emphasis>\w[^*\n]{0,200})(?<!\s)\*(?![\w*])/,
  /\[(?<label>[^\]\n]{1,200})\]\((?<address>https?:\/\/[^\s)]{1,1000})\)/,
].map((pattern) => pattern.source).join("|"), "g");

function span({ code, strong, emphasis, label, address }) {
  if (code) return h("code", code);
  if (strong) return h("strong", prose(strong));
  if (emphasis) return h("em", emphasis);
  if (!URL.canParse(address)) return `[${label}](${address})`;
  // An agent has chosen the label, which may look like another address, and a phone shows no title.
  return h("a", { href: address, title: address, rel: "noreferrer" }, label, ` (${new URL(address).host})`);
}

function inline(text) {
  const pieces = [];
  let at = 0;
  for (const match of text.matchAll(INLINE)) {
    pieces.push(text.slice(at, match.index), span(match.groups));
    at = match.index + match[0].length;
  }
  return [...pieces, text.slice(at)];
}

const FENCE = /^\s*(```|~~~)/;
const HEADING = /^#{1,6} /;
const ITEM = /^(?<indent> *)(?<marker>[-*+]|\d{1,9}[.)]) (?<words>.*)/;
const QUOTE = /^> ?/;
const TABLE_ROW = /^\s*\|/;
const TABLE_RULE = /^[\s|:-]+$/;

function item(line) {
  const { indent, marker, words } = line.match(ITEM).groups;
  const style = { marginLeft: Math.min(indent.length, 12) / 2 + "em" };
  return h("li", { style }, h("span.marker", marker.length > 1 ? marker : "•"), h("span", inline(words)));
}

function table(lines) {
  const cells = (line) => line.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/).map((cell) => cell.trim().replaceAll("\\|", "|"));
  const rows = lines.filter((line) => !TABLE_RULE.test(line));
  return h("div.scroll", h("table", rows.map((line, i) => h("tr", cells(line).map((cell) => h(i ? "td" : "th", inline(cell)))))));
}

// A block is a run of lines that match one pattern. The first pattern that fits a line counts.
const BLOCKS = [
  { pattern: /^\s*$/, make: () => null },
  { pattern: HEADING, make: (lines) => lines.map((line) => h("p", h("strong", inline(line.replace(HEADING, ""))))) },
  { pattern: ITEM, make: (lines) => h("ul", lines.map(item)) },
  { pattern: QUOTE, make: (lines) => h("blockquote", inline(lines.map((line) => line.replace(QUOTE, "")).join("\n"))) },
  { pattern: TABLE_ROW, make: table },
  { pattern: /^/, make: (lines) => h("p", inline(lines.join("\n"))) },
];

const blockOf = (line) => BLOCKS.find(({ pattern }) => pattern.test(line));

export function markdown(text) {
  const lines = text.split(/\r?\n/);
  const endOf = (from, belongs) => {
    let end = from;
    while (end < lines.length && belongs(lines[end])) end++;
    return end;
  };
  const element = h("div.markdown");
  for (let at = 0; at < lines.length; ) {
    const fence = lines[at].match(FENCE)?.[1];
    if (fence) {
      const end = endOf(at + 1, (line) => !line.trimStart().startsWith(fence));
      element.append(h("pre", { tabindex: 0 }, lines.slice(at + 1, end).join("\n")));
      at = end + 1;
    } else {
      const block = blockOf(lines[at]);
      const end = endOf(at, (line) => !FENCE.test(line) && blockOf(line) === block);
      element.append(...[block.make(lines.slice(at, end)) ?? []].flat());
      at = end;
    }
  }
  return element;
}
