import type { LiveStatus, Monitor } from '../../status/monitor.js';
import { type Content, markup, type Markup } from './markup.js';

/** What a section of the page is drawn from. */
export interface View {
  readonly status: LiveStatus;
  readonly monitor: Monitor;
  /** The table that the page is about, unless it is about all. */
  readonly table: string | undefined;
  readonly isPaused: boolean;
}

export type Section = (view: View) => Content;

/** It is relative, so that the page works under any path of a proxy. */
export function linkTo({ table, isPaused }: Pick<View, 'table' | 'isPaused'>): string {
  const query = new URLSearchParams({ ...(table && { table }), ...(isPaused && { paused: '1' }) });
  return `?${query.toString()}`;
}

export function card(title: string, note: Content, body: Content): Markup {
  return markup`<section class="card" aria-label="${title}"><header><h2>${title}</h2><p>${note}</p></header>${body}</section>`;
}

/** On a narrow screen, each row becomes a block in which the cells carry their headings. */
export function grid(headings: readonly string[], rows: readonly (readonly Content[])[]): Markup {
  const line = ([name, ...cells]: readonly Content[]): Markup =>
    markup`<tr><th scope="row">${name}</th>${cells.map((cell, at) => markup`<td data-label="${headings[at + 1]}">${cell}</td>`)}</tr>`;
  return markup`<table>
    <thead><tr>${headings.map((heading) => markup`<th scope="col">${heading}</th>`)}</tr></thead>
    <tbody>${rows.map(line)}</tbody></table>`;
}

/** Shows what stands between backticks as code. */
export function withCode(text: string): Content {
  return text.split('`').map((part, index) => (index % 2 ? markup`<code>${part}</code>` : part));
}
