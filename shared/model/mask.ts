/** Hides secrets in text, in the spellings that programs give them. */

const MASK = "***";

/** Shorter parts of a secret, such as the braces of a JSON key file, are too common to hide. */
const SHORTEST_PART = 6;

/** A long secret is searched for in pieces, because a regular expression has a size limit. */
const PIECE_LENGTH = 256;

/** This many characters of a secret's base64 give it away. A piece is enough because `base64` wraps its lines. */
const BASE64_WINDOW = 8;

/** The most characters that an escape takes for one byte, as in `\\u0026`. */
const LONGEST_ESCAPE = 8;

const NAMED_ESCAPES: Readonly<Record<string, string>> = {
  " ": "\\+",
  "\n": "\\\\{1,3}n",
  "\r": "\\\\{1,3}r",
  "\t": "\\\\{1,3}t",
  "&": "&amp;",
  "<": "&lt;",
  ">": "&gt;",
  '"': "&quot;",
  "'": "&#39;|&#x27;|'\\\\''",
};

type Range = readonly [from: number, to: number];

/** Matches one character as it is, or as a URL, a form, JSON, HTML, a shell or `console.log` escapes it. */
function characterPattern(character: string): string {
  if (/[a-z0-9]/i.test(character)) return character;
  const anyCase = (hex: string): string => hex.replace(/[a-f]/g, (digit) => `[${digit}${digit.toUpperCase()}]`);
  const units = character.split("").map((unit) => unit.charCodeAt(0).toString(16).padStart(4, "0"));
  const bytes = Buffer.from(character).toString("hex").match(/../g) ?? [];
  const spellings = [
    NAMED_ESCAPES[character],
    bytes.map((byte) => `%(?:25)?${anyCase(byte)}`).join(""),
    units.map((unit) => `\\\\{1,3}u${anyCase(unit)}`).join(""),
    `\\\\{0,3}${units.map((unit) => `\\u${unit}`).join("")}`,
  ];
  return `(?:${spellings.filter(Boolean).join("|")})`;
}

/** Credentials that code takes out of a secret: the password in a URL, and fields such as `private_key` in JSON. */
function credentialsIn(secret: string): string[] {
  const password = /^\w[\w+.-]*:\/\/[^/@:]*:([^/]+)@/.exec(secret)?.[1] ?? "";
  const fields = secret.matchAll(/"[\w-]*(?:password|secret|token|key)"\s*:\s*"((?:[^"\\]|\\.)*)"/gi);
  const unescaped = [...fields].map(([, value = ""]) => value.replaceAll("\\n", "\n").replace(/\\(["/\\])/g, "$1"));
  return [password, ...unescaped].filter((part) => part.length >= SHORTEST_PART);
}

/** Logs are handled line by line, so each line of a secret is also hidden by itself. */
function partsOf(secret: string): string[] {
  const lines = secret.split("\n").map((line) => line.trim());
  return [secret, secret.trim(), ...lines.filter((line) => line.length >= SHORTEST_PART)];
}

/** The last piece overlaps the one before, so that no piece is short enough to match other text. */
function piecesOf(part: string): string[][] {
  const characters = [...part];
  const pieces: string[][] = [];
  for (let to = PIECE_LENGTH; to < characters.length; to += PIECE_LENGTH) {
    pieces.push(characters.slice(to - PIECE_LENGTH, to));
  }
  return [...pieces, characters.slice(-PIECE_LENGTH)];
}

/** Bytes that come first, such as `user:` in Basic authentication, shift base64 into one of three spellings. */
function base64Windows(secret: string): string[] {
  const bytes = Buffer.from(secret);
  const windows = [bytes.toString("base64url")];
  for (const skipped of [0, 1, 2]) {
    const text = bytes.subarray(skipped).toString("base64url");
    // The last character also depends on the byte that comes next.
    const certain = text.length % 4 === 0 ? text : text.slice(0, -1);
    for (let to = BASE64_WINDOW; to <= certain.length; to++) windows.push(certain.slice(to - BASE64_WINDOW, to));
  }
  return windows;
}

function hide(text: string, ranges: readonly Range[]): string {
  let masked = "";
  let shownFrom = 0;
  for (const [from, to] of ranges.toSorted((a, b) => a[0] - b[0])) {
    if (from > shownFrom || masked === "") masked += text.slice(shownFrom, from) + MASK;
    shownFrom = Math.max(shownFrom, to);
  }
  return masked + text.slice(shownFrom);
}

/** Does the work for each secret once, so that masking a line is cheap. */
export class Masker {
  readonly #parts = new Set<string>();
  readonly #patterns: RegExp[] = [];
  readonly #base64 = new Set<string>();
  #longestBytes = 0;

  constructor(secrets: Iterable<string> = []) {
    for (const secret of secrets) this.add(secret);
  }

  add(secret: string): void {
    for (const part of [secret, ...credentialsIn(secret)].flatMap(partsOf)) {
      if (part.trim() === "" || this.#parts.has(part)) continue;
      this.#parts.add(part);
      for (const window of base64Windows(part)) this.#base64.add(window);
      const hex = Buffer.from(part).toString("hex");
      for (const spelling of part.length < SHORTEST_PART ? [part] : [part, hex, hex.toUpperCase()]) {
        for (const piece of piecesOf(spelling)) {
          this.#patterns.push(new RegExp(piece.map(characterPattern).join(""), "g"));
          this.#longestBytes = Math.max(this.#longestBytes, Buffer.byteLength(piece.join("")));
        }
      }
    }
  }

  mask(text: string): string {
    return hide(text, this.#find(text));
  }

  /** For a line whose end was cut off. Its last characters are hidden too, because they may be the start of a secret. */
  maskCut(text: string): string {
    if (this.#parts.size === 0) return text;
    const tail: Range = [Math.max(0, text.length - this.#longestBytes * LONGEST_ESCAPE), text.length];
    return hide(text, [...this.#find(text), tail]);
  }

  /** For a log in which a long line may have been split into several, as Docker does at 16 KB. */
  maskLines(lines: readonly string[]): string[] {
    // Sorted so that the next range to start is the last.
    const ahead = this.#find(lines.join(""), false).sort((a, b) => b[0] - a[0]);
    let start = 0;
    let open: Range[] = [];
    return lines.map((line) => {
      const end = start + line.length;
      while ((ahead.at(-1)?.[0] ?? Infinity) < end) open.push(ahead.pop() as Range);
      open = open.filter(([, to]) => to > start);
      const within = open.map(([from, to]): Range => [Math.max(from - start, 0), to - start]);
      start = end;
      return line === "" ? line : hide(line, [...within, ...this.#find(line)]);
    });
  }

  #find(text: string, wholeWords = true): Range[] {
    if (this.#parts.size === 0) return [];
    const ranges = [...this.#findBase64(text, wholeWords), ...this.#findShortened(text)];
    for (const pattern of this.#patterns) {
      for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
        ranges.push([match.index, pattern.lastIndex]);
      }
    }
    return ranges;
  }

  /** With `wholeWords`, a word of base64 that holds a secret is hidden from end to end. */
  *#findBase64(text: string, wholeWords: boolean): Generator<Range> {
    for (const { 0: spelt, index } of text.matchAll(/[\w+/-]{6,}=*/g)) {
      const word = spelt.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
      const all: Range = [index, index + spelt.length];
      if (this.#base64.has(word)) yield all;
      for (let to = BASE64_WINDOW; to <= word.length; to++) {
        if (!this.#base64.has(word.slice(to - BASE64_WINDOW, to))) continue;
        yield wholeWords ? all : [index + to - BASE64_WINDOW, index + to];
        if (wholeWords) break;
      }
    }
  }

  /** The start of a secret before an ellipsis, which is how `console.log` and `JSON.parse` quote a long string. */
  *#findShortened(text: string): Generator<Range> {
    if (!/\.{3}|…/.test(text)) return;
    for (const part of this.#parts) {
      const start = part.slice(0, SHORTEST_PART);
      for (let from = text.indexOf(start); from >= 0; from = text.indexOf(start, from + 1)) {
        let to = from;
        while (to < text.length && text[to] === part[to - from]) to++;
        if (/^["'`]?(\.{3}|…)/.test(text.slice(to, to + 4))) yield [from, to];
      }
    }
  }
}
