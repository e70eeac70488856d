import { refuse } from '../refusal.js';
import { isNumber, STRING, type Type, typeName } from '../types.js';
import { convert, requireKnown, settled } from './casts.js';
import type { Site, Value } from './value.js';

/** The least and the most arguments of a built-in function, and its translation. */
export type Builtin = readonly [least: number, most: number, translate: (call: Call) => Value];

/** The arguments of a built-in function, each taken as what the function needs. */
export class Call {
  constructor(
    readonly name: string,
    readonly values: readonly Value[],
    readonly site: Site,
  ) {}

  refuse(how: string): never {
    refuse(this.site.at, `${this.name} ${how} is not translated.`);
  }

  /** `usual` is the type that a null or a function's result then has. */
  take(index: number, fits: (type: Type) => boolean, usual?: Type): Value {
    const given = requireKnown(settled(this.values[index]!, usual), this.site);
    const value = given.type.kind === 'null' && usual ? convert(given, usual, this.site) : given;
    return fits(value.type) ? value : this.refuse(`of ${typeName(value.type)}`);
  }

  text(index: number): Value {
    return this.take(index, ({ kind }) => kind === 'string', STRING);
  }

  integer(index: number): Value {
    return this.take(index, ({ kind }) => kind === 'integer');
  }

  number(index: number): Value {
    return this.take(index, isNumber);
  }

  constantText(index: number, fallback?: string): string {
    if (index >= this.values.length && fallback !== undefined) return fallback;
    return this.text(index).constant ?? this.refuse(`without a constant as argument ${index + 1}`);
  }

  constantInteger(index: number, fallback?: number): number {
    if (index >= this.values.length && fallback !== undefined) return fallback;
    return Number(this.integer(index).constant ?? this.refuse(`without a constant as argument ${index + 1}`));
  }
}
