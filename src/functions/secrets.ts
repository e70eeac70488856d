const SECRET_WORD = 'pass(?:word|wd|phrase)|secret|token|credential|signature|(?:api|access|private)[_-]?key';
const SECRET_VARIABLE = new RegExp(`${SECRET_WORD}|(?:^|_)(?:key|pass|auth)$`, 'i');
/** A shorter value, such as `true`, would be found in innocent text. */
const SHORTEST_SECRET = 6;
const URL_PASSWORD = /(:\/\/[^\s/:@]*:)([^\s/]+)(?=@)/g;
/** In each, the first group stays and the rest goes. */
const SHAPES = [
  URL_PASSWORD,
  /(\bBearer\s+|\bAuthorization["']?\s*[:=]\s*["']?(?:\w+\s+)?)[\w.~+/=-]{8,}/gi,
  new RegExp(`((?:${SECRET_WORD}|[?&](?:key|sig|auth))=)[^\\s&"']+`, 'gi'),
  new RegExp(`((?:${SECRET_WORD})["']\\s*:\\s*["'])[^"']+`, 'gi'),
];
const HIDDEN = '***';
/** The search is bounded too. This is enough for a secret that straddles the cut to be found whole. */
const SEARCHED_BEYOND = 8000;

/** Gives a program's words without credentials, and no longer than `length`. Dead letters and logs have other readers. */
export type Censor = (text: string, length: number) => string;

export function createCensor(env: NodeJS.ProcessEnv): Censor {
  const secrets = Object.entries(env)
    .flatMap(([name, value = '']) => [
      // A program's output is logged a line at a time.
      ...(SECRET_VARIABLE.test(name) ? value.split(/\r?\n/) : []),
      ...[...value.matchAll(URL_PASSWORD)].map((match) => match[2]!),
    ])
    .filter((secret) => secret.length >= SHORTEST_SECRET)
    .flatMap((secret) => [secret, encodeURIComponent(secret), JSON.stringify(secret).slice(1, -1)])
    .sort((a, b) => b.length - a.length);
  return (text, length) => {
    let safe = text.slice(0, length + SEARCHED_BEYOND);
    for (const secret of secrets) safe = safe.replaceAll(secret, HIDDEN);
    for (const shape of SHAPES) safe = safe.replace(shape, `$1${HIDDEN}`);
    // The copy mends a surrogate pair that was cut, and lets go of the long text.
    return safe.length > length ? Buffer.from(`${safe.slice(0, length)}…`).toString() : safe;
  };
}
