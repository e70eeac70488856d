/** Checks that the entries of several sections share. */
import type { ConfigDocument, KeyPath } from './document.js';
import { Mistake } from './mistake.js';
import { readTextFile } from './text-file.js';

/** The entries of a section, once their names have passed. */
export function entriesOf<Entry>(
  document: ConfigDocument,
  section: string,
  entries: Readonly<Record<string, Entry>>,
  checkName: (name: string) => unknown,
): [name: string, entry: Entry, path: KeyPath][] {
  const names = Object.keys(entries);
  for (const name of names) document.at([section, name], () => checkName(name));
  refuseRepeats(document, names, (index) => [section, names[index]!]);
  return Object.entries(entries).map(([name, entry]) => [name, entry, [section, name]]);
}

/** SQL does not tell names apart by case, and neither do some file systems. */
export function refuseRepeats(
  document: ConfigDocument,
  names: readonly string[],
  pathOf: (index: number) => KeyPath,
): void {
  const folded = names.map((name) => name.toLowerCase());
  const repeat = folded.findIndex((name, index) => folded.indexOf(name) < index);
  if (repeat < 0) return;
  const first = names[folded.indexOf(folded[repeat]!)];
  throw document.error(pathOf(repeat), new Mistake(`repeats ${first}`, 'Names must differ in more than case.'));
}

/** The SQL of an entry that must have it under `query` or in `file`. */
export async function queryOf(
  document: ConfigDocument,
  path: KeyPath,
  { query, file }: { readonly query?: string; readonly file?: string },
): Promise<string> {
  if ((query === undefined) === (file === undefined)) {
    const problem = query ? 'has both query and file' : 'has no query';
    throw document.error(path, new Mistake(problem, 'Give the SQL under query, or its path under file.'));
  }
  if (file === undefined) return query!;
  const refuse = ({ problem, remedy }: Mistake): never => {
    throw document.error([...path, 'file'], new Mistake(`names ${file}, which ${problem}`, remedy));
  };
  const text = await readTextFile(file, 'Correct the path, which is relative to the config file.').catch(refuse);
  return text.trim() || refuse(new Mistake('is empty', 'Write the query in it.'));
}
