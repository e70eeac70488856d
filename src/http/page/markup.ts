/** Text that is safe to send as HTML. Only `markup` makes it. */
class Markup {
  constructor(readonly text: string) {}
}

export type { Markup };
export type Content = Markup | string | number | false | null | undefined | readonly Content[];

/** A template in which every value is text, unless it is markup itself. Attributes must be in double quotes. */
export function markup(parts: TemplateStringsArray, ...values: readonly Content[]): Markup {
  return new Markup(parts.reduce((text, part, index) => text + spell(values[index - 1]) + part));
}

function spell(content: Content): string {
  if (content instanceof Markup) return content.text;
  if (Array.isArray(content)) return content.map(spell).join('');
  if (content === false || content == null) return '';
  return `${content as string | number}`.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
