/** What the user is told of an import. Each sentence is there once. */
export class Report {
  /** Where lakejoin's job is not the same as Flink's. */
  readonly changes = new Set<string>();
  /** What the user must still supply. */
  readonly todo = new Set<string>();
  /** The options and settings that have no counterpart, by their owner. */
  readonly dropped: Leftovers[] = [];
  /** Those that the importer does not know. */
  readonly unknown: Leftovers[] = [];
  /** The variables that the config names, each with a value that lets it be checked. */
  readonly variables: Record<string, string> = {};

  /** Gives the reference to write in the config. */
  variable(name: string, meaning: string, sample = 'sample'): string {
    this.variables[name] = sample;
    this.todo.add(`Set ${name} to ${meaning}.`);
    return `\${${name}}`;
  }
}

export interface Leftovers {
  /** A table's name, or `SET`. */
  readonly of: string;
  readonly options: readonly string[];
}
