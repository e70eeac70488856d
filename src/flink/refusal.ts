export interface Place {
  readonly file: string;
  readonly line: number;
}

/** No text holds an option's value or a string of the job, since either may be a secret. */
export interface Problem extends Place {
  readonly text: string;
  /** It is a time that only Flink has. That does no harm where it goes unused, or into the ordering column. */
  readonly clock?: 'op_ts' | 'processing';
}

/** What cannot be translated. */
export class Refusal extends Error {
  constructor(readonly problems: readonly Problem[]) {
    super(problems[0]?.text);
  }

  get isClock(): boolean {
    return this.problems.every((problem) => problem.clock);
  }
}

export function refuse({ file, line }: Place, text: string, clock?: Problem['clock']): never {
  throw new Refusal([{ file, line, text, clock }]);
}

export function attempt<Result>(work: () => Result): Result | Refusal {
  try {
    return work();
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}

/** Like `map`, but it goes on after a refusal, so that one report has them all. */
export function each<Item, Result>(items: readonly Item[], work: (item: Item, index: number) => Result): Result[] {
  const results = items.map((item, index) => attempt(() => work(item, index)));
  const problems = results.flatMap((result) => (result instanceof Refusal ? result.problems : []));
  if (problems.length > 0) throw new Refusal([...new Map(problems.map((it) => [describe(it), it])).values()]);
  return results as Result[];
}

/** `each` for steps of different types. */
export function all<Results extends unknown[]>(...steps: { [Index in keyof Results]: () => Results[Index] }): Results {
  return each(steps, (step) => step()) as Results;
}

export function describe({ file, line, text }: Problem): string {
  return `${file}:${line}: ${text}`;
}
