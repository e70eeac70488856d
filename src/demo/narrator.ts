import { styleText } from 'node:util';

type Style = 'bold' | 'dim' | 'cyan' | 'green';

/** Prints the demo's story, in colour on a terminal. */
export class Narrator {
  #steps = 0;

  step(title: string): void {
    this.#print(`\n${++this.#steps}. ${title}\n`, '', 'bold');
  }

  text(text: string): void {
    this.#print(text, '   ');
  }

  aside(text: string): void {
    this.#print(text, '   ', 'dim');
  }

  /** Something that the reader could type. */
  input(text: string): void {
    this.#print(text, '   ', 'cyan');
  }

  success(text: string): void {
    this.#print(text, '   ', 'green');
  }

  #print(text: string, indent: string, style?: Style): void {
    const indented = text.replace(/^(?=.)/gm, indent);
    const coloured = style && process.stdout.isTTY && process.stdout.hasColors();
    process.stdout.write(`${coloured ? styleText(style, indented) : indented}\n`);
  }
}
