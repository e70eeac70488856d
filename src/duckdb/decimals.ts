export const MAX_DIGITS = 38;

const WHOLE_DIGITS: Readonly<Record<string, number>> = { SMALLINT: 5, INTEGER: 10, BIGINT: 19 };

/** How many digits a decimal or integer type has before and after the point. */
export function digitsOf(type: string): { whole: number; scale: number } | undefined {
  const [, precision = WHOLE_DIGITS[type], scale = 0] = /^DECIMAL\((\d+),(\d+)\)$/.exec(type) ?? [];
  return precision === undefined ? undefined : { whole: Number(precision) - Number(scale), scale: Number(scale) };
}
