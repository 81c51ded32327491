// Some models write their reasoning into their text. Where it is unclear whether a tag wraps reasoning or belongs to the
// answer, the text stays: stray reasoning is a blemish, and a cut answer is a loss.

interface Wrapper {
  open: RegExp;
  close: RegExp;
  /** An answer may well use this word as a tag of its own, so it wraps reasoning only at the start of a reply. */
  leadsOnly?: true;
}

const WRAPPERS: Wrapper[] = [
  { open: /<(?:\w{1,12}:)?think(?:ing)?>/iy, close: /<\/(?:\w{1,12}:)?think(?:ing)?>/gi },
  { open: /<thoughts?>/iy, close: /<\/thoughts?>/gi, leadsOnly: true },
  { open: /<reasoning(?:_scratchpad)?>/iy, close: /<\/reasoning(?:_scratchpad)?>/gi, leadsOnly: true },
  // Mistral, Kimi, Gemma, Command and OpenThoughts.
  { open: /\[THINK\]/y, close: /\[\/THINK\]/g },
  { open: /◁think▷/y, close: /◁\/think▷/g },
  { open: /<\|channel>thought/y, close: /<channel\|>/g },
  { open: /<\|START_THINKING\|>/y, close: /<\|END_THINKING\|>/g },
  { open: /<\|begin_of_thought\|>/y, close: /<\|end_of_thought\|>/g },
  // Harmony, and what is left of it when a server drops its special tokens.
  { open: /<\|channel\|>analysis/y, close: /<\|end\|>|(?=<\|channel\|>final)/g },
  { open: /^analysis(?=[A-Z])/y, close: /assistantfinal/g, leadsOnly: true },
];
/** A chat template may write the opening tag itself, so that the reply has only one of these. */
const LONE_CLOSE = /<\/(?:\w{1,12}:)?think(?:ing)?>|\[\/THINK\]|◁\/think▷|<channel\|>|<\|END_THINKING\|>/iy;
/** What those formats put around the answer. */
const FRAME =
  /<\|start\|>assistant|<\|channel\|>(?:final|commentary)|<\|constrain\|>\w*|<\|(?:message|end|return|(?:START|END)_RESPONSE|(?:begin|end)_of_solution)\|>/y;

const MARK = /\n|`+|[<[◁]/g;
const FENCE = /[ \t>]*(?:(?:[-*+]|\d+[.)]) +)?(`{3,}(?!`)(?=[^`\n]*(?:\n|$))|~{3,})(.*)/y;
const INDENTED = /(?: {4}| {0,3}\t).*/y;
const BLANK_LINE = /[ \t\r]*\n/y;
/** After a tag: the sentence goes on, so the tag is one of its words. */
const SENTENCE_GOES_ON = / [a-z]|[,.;:)'"’”]/y;
const NAMED_AS_PAIR = /(?: and | or | ?(?:\.{3}|…|\/) ?)[<[◁]\S{1,24} [a-z]/y;
/** The end of a stream, where a tag may be half written, or what follows it is not known yet. */
const UNSETTLED = /[<[◁][^\s<[◁]{0,24} ?$/;

export interface Parted {
  answer: string;
  reasoning: string;
  /** The reasoning had no opening tag. */
  preOpened: boolean;
  endsInCode: boolean;
}

/** A reply without the model's reasoning, trimmed. Empty if there is nothing else. */
export function answerOf(text: string): string {
  return partReasoning(text).answer;
}

/** Takes linear time. Of a text that is not `whole` yet, what could still turn out either way is in neither part. */
export function partReasoning(text: string, whole = true): Parted {
  if (whole) return new Reader(text, true).read();
  const settled = text.slice(0, -32) + text.slice(-32).replace(UNSETTLED, "");
  return new Reader("analysis".startsWith(settled) ? "" : settled, false).read();
}

/** Keeps the indentation of a code block that comes first. */
export function trimReply(text: string): string {
  const start = text.length - text.trimStart().length;
  const line = text.lastIndexOf("\n", start) + 1;
  return text.slice(/^(?: {4}|\t)/.test(text.slice(line, start)) ? line : start).trimEnd();
}

class Reader {
  readonly #text: string;
  readonly #whole: boolean;
  #at = 0;
  /** The answer is `#kept`, and then the text from `#from` on. */
  #kept = "";
  #from = 0;
  #began = false;
  #reasoning: string[] = [];
  #preOpened = false;
  #sawOpening = false;
  #framed = false;
  /** The answer is XML or the like, and its tags are its own. */
  #isMarkup = false;
  /** Models nest fences of one length, so each fence that names a language opens another. */
  readonly #fences: string[] = [];
  /** The backticks that opened the code span, which a paragraph's end closes too. */
  #span = "";
  readonly #neverClosed = new Set<Wrapper>();

  constructor(text: string, whole: boolean) {
    this.#text = text;
    this.#whole = whole;
  }

  read(): Parted {
    if (!this.#dropWrapper(0)) this.#startLine();
    for (let mark = this.#match(MARK, this.#at); mark; mark = this.#match(MARK, this.#at)) {
      const { 0: found, index } = mark;
      this.#at = index + found.length;
      if (found === "\n") this.#startLine();
      else if (found.startsWith("`")) this.#span = this.#span === found ? "" : this.#span || found;
      else if (!this.#span) this.#readTag(index);
    }
    return {
      answer: trimReply(this.#kept + this.#text.slice(this.#from)),
      reasoning: this.#reasoning.filter(Boolean).join("\n\n"),
      preOpened: this.#preOpened,
      endsInCode: this.#fences.length > 0,
    };
  }

  /** Steps over a line of code. */
  #startLine(): void {
    const [, marker, info = ""] = this.#match(FENCE, this.#at) ?? [];
    const open = this.#fences.at(-1);
    if (marker ?? this.#match(BLANK_LINE, this.#at)) this.#span = "";
    if (marker && marker.startsWith(open ?? "")) {
      if (open && !info.trim()) this.#fences.pop();
      else this.#fences.push(marker);
    }
    if (!marker && !open && !this.#match(INDENTED, this.#at)) return;
    const end = this.#text.indexOf("\n", this.#at);
    this.#at = end < 0 ? this.#text.length : end;
  }

  #readTag(at: number): void {
    if (this.#dropWrapper(at) || this.#dropLoneClose(at)) return;
    const frame = this.#match(FRAME, at);
    const { gap, leads } = this.#before(at);
    const end = at + (frame?.[0].length ?? 0);
    if (frame && (leads || (this.#framed && !gap.endsWith(" "))) && !this.#match(SENTENCE_GOES_ON, end)) {
      this.#framed = true;
      this.#drop(at, end);
    } else if ((leads || gap.includes("\n")) && this.#match(/<[a-z?]/iy, at)) this.#isMarkup = true;
  }

  #dropWrapper(at: number): boolean {
    const wrapper = WRAPPERS.find(({ open }) => this.#match(open, at));
    if (!wrapper) return false;
    const start = wrapper.open.lastIndex;
    const { last, gap, leads } = this.#before(at);
    const standsApart = gap.includes("\n") ? last !== ":" : gap === "" && /^[.!?。]?$/.test(last);
    this.#sawOpening = true;
    if (!leads && (wrapper.leadsOnly || this.#isMarkup || !standsApart)) return false;
    if (this.#match(NAMED_AS_PAIR, start)) return false;

    const close = this.#findClose(wrapper, start);
    const isTag = /[<[◁]/.test(this.#text.charAt(at));
    const cutOff = leads && isTag && !this.#match(SENTENCE_GOES_ON, start);
    if (!close && !cutOff && this.#whole) return false;
    const inside = this.#text.slice(start, close?.index);
    if (close ?? cutOff) this.#reasoning.push(inside.replace(/^<\|message\|>/, "").trim());
    this.#framed ||= this.#text.startsWith("<|", at);
    this.#drop(at, close ? close.index + close[0].length : this.#text.length);
    return true;
  }

  #findClose(wrapper: Wrapper, from: number): RegExpExecArray | null {
    let close = this.#neverClosed.has(wrapper) ? null : this.#match(wrapper.close, from);
    // The reasoning may quote its own closing tag.
    while (close && this.#text[close.index - 1] === "`" && /^`(?!``)/.test(this.#after(close))) {
      close = this.#match(wrapper.close, close.index + 1);
    }
    if (!close) this.#neverClosed.add(wrapper);
    return close;
  }

  #dropLoneClose(at: number): boolean {
    const close = this.#match(LONE_CLOSE, at);
    if (!close) return false;
    const end = at + close[0].length;
    const { last, gap, leads } = this.#before(at);
    if (this.#match(SENTENCE_GOES_ON, end)) return false;
    if (!leads) {
      const endsThought = gap.includes("\n") ? last !== ":" : (gap ? /[.!?。]/ : /[^\s"'“‘([*_>/=-]/).test(last);
      if (this.#sawOpening || !endsThought) return false;
      this.#reasoning = [this.#text.slice(0, at).trim()];
      this.#preOpened = true;
      [this.#kept, this.#from, this.#began, this.#isMarkup] = ["", at, false, false];
    }
    this.#sawOpening = true;
    this.#drop(at, end);
    return true;
  }

  /** The answer's last character before `at`, and the white space since. `leads` if the answer has not begun. */
  #before(at: number): { last: string; gap: string; leads: boolean } {
    let start = at;
    while (start > this.#from && /\s/.test(this.#text.charAt(start - 1))) start--;
    const last = start > this.#from ? this.#text.charAt(start - 1) : "";
    return { last, gap: this.#text.slice(start, at), leads: !last && !this.#began };
  }

  #drop(start: number, end: number): void {
    const { gap, leads } = this.#before(start);
    if (!leads) this.#kept += this.#text.slice(this.#from, start);
    this.#began = !leads;
    // A wrapper on lines of its own leaves no empty lines behind.
    const blank = gap.includes("\n") ? (this.#match(/\s*\n/y, end)?.[0].length ?? 0) : 0;
    this.#at = this.#from = end + blank;
    this.#startLine();
  }

  #after(found: RegExpExecArray): string {
    const end = found.index + found[0].length;
    return this.#text.slice(end, end + 3);
  }

  #match(pattern: RegExp, at: number): RegExpExecArray | null {
    pattern.lastIndex = at;
    return pattern.exec(this.#text);
  }
}
