import type { Log } from '../log.js';
import type { Censor } from './secrets.js';

const LINE_CHARACTERS = 2000;
const LINES_PER_SECOND = 200;
const KEPT_LINES = 12;

/** Carries what a program prints to the log, at a rate that cannot crowd out the rest. */
export class Transcript {
  readonly #last: string[] = [];
  #second = 0;
  #lines = 0;

  constructor(
    readonly name: string,
    readonly log: Log,
    readonly censor: Censor,
  ) {}

  get lastWords(): string {
    return this.#last.map((line) => this.censor(line, LINE_CHARACTERS)).join('\n');
  }

  print(line: Buffer): void {
    const text = line.toString().trimEnd();
    if (this.#last.push(text) > KEPT_LINES) this.#last.shift();
    if (this.#admits()) this.log.info({ function: this.name }, this.censor(text, LINE_CHARACTERS));
  }

  stray(line: Buffer): void {
    if (!this.#admits()) return;
    this.log.warn(
      {
        function: this.name,
        line: this.censor(line.toString(), LINE_CHARACTERS),
        remedy: 'Answer with {"id": ..., "result": ...} or {"id": ..., "error": ...}, and print the rest to stderr.',
      },
      `The function ${this.name} printed a line that answers no call.`,
    );
  }

  #admits(): boolean {
    const second = Math.floor(performance.now() / 1000);
    if (second !== this.#second) [this.#second, this.#lines] = [second, 0];
    if (++this.#lines === LINES_PER_SECOND + 1) {
      this.log.warn({ function: this.name }, `The function ${this.name} prints too much. Some lines are left out.`);
    }
    return this.#lines <= LINES_PER_SECOND;
  }
}
