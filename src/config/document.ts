import {
  type Document,
  type ErrorCode,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  visit,
} from 'yaml';
import { LakejoinError } from '../errors.js';
import { Mistake } from './mistake.js';

export type KeyPath = readonly PropertyKey[];

const USE_QUOTES = 'Check the indentation. Put a value in quotes if it holds ": " or " #", or starts with a symbol.';
/** On the first line of a text. */
const BARE_SCHEDULE = /^.*\b(schedule|partitioning): +[@*]/;
const MOST_ALIAS_USES = 1000;

/** The parser's own messages are never shown: they quote the text, which may hold a password. */
const SYNTAX_PROBLEMS: Partial<Record<ErrorCode, readonly [string, string]>> = {
  TAB_AS_INDENT: ['the line is indented with a tab', 'Indent with spaces.'],
  BAD_INDENT: ['the indentation is wrong, or a bracket is not closed', 'Start the keys of one map in one column.'],
  BAD_DQ_ESCAPE: ['a backslash in double quotes starts no escape', 'Use single quotes.'],
  MISSING_CHAR: ['a quote, colon, comma or space is missing', 'Write "key: value", and close each quote.'],
  MULTIPLE_DOCS: ['a second YAML document starts here', 'Keep one pipeline in each file.'],
  UNEXPECTED_TOKEN: ['this is not valid YAML', `${USE_QUOTES} Inside [ ] or { }, quote \${NAME} too.`],
};

/** A parsed config file, which can say where each of its keys is. */
export class ConfigDocument {
  readonly #file: string | undefined;
  readonly #lines = new LineCounter();
  readonly #document: Document;

  /** Maps, lists, strings and nulls only: each key decides for itself what its text means. */
  readonly content: unknown;

  /** Text that came from no file has no lines to point at. */
  constructor(file: string | undefined, text: string) {
    this.#file = file;
    this.#document = parseDocument(text, {
      schema: 'failsafe',
      customTags: ['null'],
      merge: true,
      uniqueKeys: false,
      prettyErrors: false,
      logLevel: 'error',
      lineCounter: this.#lines,
    });
    const [fault] = [...this.#document.errors, ...this.#document.warnings];
    const bare = fault && BARE_SCHEDULE.exec(text.slice(text.lastIndexOf('\n', fault.pos[0]) + 1));
    if (bare) throw this.#errorAt(fault.pos[0], ...bareSchedule(bare[1]!));
    if (fault)
      throw this.#errorAt(fault.pos[0], ...(SYNTAX_PROBLEMS[fault.code] ?? ['this is not valid YAML', USE_QUOTES]));
    this.#checkKeysAndAliases();
    try {
      this.content = this.#document.toJS({ maxAliasCount: MOST_ALIAS_USES });
    } catch {
      throw this.#errorAt(0, 'its aliases expand too far, or merge what is not a map', 'Write the values out.');
    }
  }

  /** Places a mistake at its key, or at the nearest enclosing one that the file has. */
  error(path: KeyPath, { problem, remedy }: Mistake): LakejoinError {
    const subject = path.map((key) => (typeof key === 'number' ? `[${key}]` : `.${shown(String(key))}`)).join('');
    return this.#errorAt(this.#offsetOf(path), `${subject.slice(1) || 'the config'} ${problem}`, remedy);
  }

  /** Runs a check whose mistakes belong to one key. */
  at<Result>(path: KeyPath, check: () => Result): Result {
    try {
      return check();
    } catch (error) {
      throw error instanceof Mistake ? this.error(path, error) : error;
    }
  }

  #offsetOf(path: KeyPath): number {
    let node: unknown = this.#document.contents;
    let offset = 0;
    for (const step of path) {
      if (isAlias(node)) node = node.resolve(this.#document);
      const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.source === step) : undefined;
      const marker = isSeq(node) ? node.get(step, true) : pair?.key;
      if (!isNode(marker)) break;
      offset = marker.range![0];
      node = pair ? pair.value : marker;
    }
    return offset;
  }

  #checkKeysAndAliases(): void {
    const anchors = new Set<string | undefined>();
    visit(this.#document, (_, node) => {
      if (isAlias(node) && !anchors.has(node.source)) {
        throw this.#errorAt(node.range![0], 'a value starts with * but names no anchor', 'Put the value in quotes.');
      }
      if (isNode(node)) anchors.add(node.anchor);
      if (!isMap(node)) return;
      const seen = new Set<string>();
      for (const { key } of node.items) {
        const offset = (isNode(key) ? key : node).range![0];
        if (!isScalar(key) || key.value === null || key.value === '__proto__') {
          throw this.#errorAt(offset, 'this cannot be a key', USE_QUOTES);
        }
        const name = key.source ?? '';
        if (seen.has(name)) throw this.#errorAt(offset, `the key ${shown(name)} appears twice`, 'Remove one of them.');
        seen.add(name);
      }
    });
  }

  #errorAt(offset: number, problem: string, remedy: string): LakejoinError {
    const place = this.#file === undefined ? 'In the config' : `${this.#file}:${this.#lines.linePos(offset).line}`;
    return new LakejoinError('config', `${place}: ${problem}.`, remedy);
  }
}

function bareSchedule(key: string): [string, string] {
  return [`YAML takes no value that starts with @ or * unless it is in quotes`, `Write it as in ${key}: "@daily".`];
}

/** A slip such as a missing space can turn a URL, password and all, into a key. */
function shown(key: string): string {
  return /^[\p{L}\p{N}_ .-]{1,200}$/u.test(key) ? key : '<key not shown>';
}
