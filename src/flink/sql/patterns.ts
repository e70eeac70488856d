import { type Place, refuse } from '../refusal.js';

export interface Regex {
  readonly text: string;
  /** The groups that take part in every match. */
  readonly certainGroups: ReadonlySet<number>;
  readonly canBeEmpty: boolean;
  /** The added group that holds the line break before which a final `$` matched. */
  readonly breakGroup: number | undefined;
}

interface Level {
  readonly group: number | undefined;
  /** The groups inside that are certain so far. */
  groups: number[];
  hasChoice: boolean;
}

const BREAKS = String.raw`\n\r\x{85}\x{2028}\x{2029}`;
const SPACES = String.raw`\t-\r `;
const ESCAPE = String.raw`\\(?:[dDwWstnrf]|[^\p{L}\d])`;
const PIECE = new RegExp(
  String.raw`(?:${ESCAPE}|\\S|\[\^?(?:${ESCAPE}|[^\\[\]&]|&(?!&))+\]|[^\\[(){*+?]|\))(?:(?:[*+?]|\{\d+(?:,\d*)?\})\??)?|\((?:\?:|(?!\?))`,
  'guy',
);

/** Gives a regular expression of Java's in RE2's words. It takes only syntax for which that is exact. */
export function regexOf(pattern: string, at: Place): Regex {
  const pieces = pattern.match(PIECE) ?? [];
  const unsupported = (): never =>
    refuse(
      at,
      'This regular expression is not translated. It may have classes, groups, choices, repeats, ^ and a final $.',
    );
  if (pieces.join('') !== pattern || pieces.slice(0, -1).some((piece) => piece.startsWith('$'))) unsupported();
  const levels: Level[] = [{ group: 0, groups: [], hasChoice: false }];
  const certainIn = ({ group, groups, hasChoice }: Level): number[] => [
    ...(group === undefined ? [] : [group]),
    ...(hasChoice ? [] : groups),
  ];
  let count = 0;
  for (const piece of pieces) {
    if (piece.startsWith('('))
      levels.push({ group: piece === '(' ? ++count : undefined, groups: [], hasChoice: false });
    if (piece === '|') levels.at(-1)!.hasChoice = true;
    if (!piece.startsWith(')')) continue;
    const closed = levels.pop()!;
    (levels.at(-1) ?? unsupported()).groups.push(...(/^\)([*?]|\{0)/.test(piece) ? [] : certainIn(closed)));
  }
  if (levels.length > 1 || count > 8 || pieces.some((piece) => /^[$^|]./.test(piece))) unsupported();
  return {
    text: pieces.map(translated).join(''),
    certainGroups: new Set(certainIn(levels[0]!)),
    canBeEmpty: matchesEmpty(pieces) ?? unsupported(),
    breakGroup: pieces.at(-1) === '$' ? count + 1 : undefined,
  };
}

function translated(piece: string): string {
  if (piece === '$') return String.raw`(\r\n|[${BREAKS}]|)$`;
  if (piece.startsWith('[')) return piece.replace(/\\./gs, (it) => (it === '\\s' ? SPACES : it));
  return piece.replace(/^(\.|\\s|\\S)/, (it) =>
    it === '.' ? `[^${BREAKS}]` : it === '\\s' ? `[${SPACES}]` : `[^${SPACES}]`,
  );
}

function matchesEmpty(pieces: readonly string[]): boolean | undefined {
  // Each level has whether an earlier choice can be empty, and whether the present one can.
  const levels = [[false, true]];
  for (const piece of pieces) {
    if (piece.startsWith('(')) levels.push([false, true]);
    else if (piece === '|') levels.push([levels.pop()!.includes(true), true]);
    else {
      const isEmpty = piece.startsWith(')') ? levels.pop()!.includes(true) : piece === '^' || piece === '$';
      const repeat = piece.replace(/^(\\.|\[(\\.|[^\]])+\]|.)/su, '');
      // Java and RE2 disagree on what a repeated group holds when it can be empty.
      if (isEmpty && repeat && !repeat.startsWith('?')) return undefined;
      levels.at(-1)![1] &&= isEmpty || /^([*?]|\{0)/.test(repeat);
    }
  }
  return levels[0]!.includes(true);
}

const FIELDS = new Map(
  Object.entries({
    yyyy: '%Y',
    yy: '%y',
    MM: '%m',
    M: '%-m',
    dd: '%d',
    d: '%-d',
    HH: '%H',
    mm: '%M',
    ss: '%S',
    SSS: '%g',
  }),
);

/** Gives a date format of Java's in strftime's words. */
export function formatOf(pattern: string, at: Place): string {
  return pattern.replace(/'(?:[^']|'')*'|([A-Za-z])\1*|[^]/g, (piece) => {
    if (piece === "''") return "'";
    if (/^'.+'$/s.test(piece)) return piece.slice(1, -1).replaceAll("''", "'").replaceAll('%', '%%');
    if (!/^[A-Za-z'[\]#{}]/.test(piece)) return piece.replace('%', '%%');
    const known = [...FIELDS.keys()].join(', ');
    return (
      FIELDS.get(piece) ??
      refuse(at, `The letter ${piece[0]} of this date format is not translated. These are: ${known}.`)
    );
  });
}
