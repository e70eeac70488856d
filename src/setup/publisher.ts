import { identifier } from '../duckdb/quote.js';
import { type CatalogTable, displayName, qualifiedName } from '../postgres/catalog.js';
import type { Connection } from '../postgres/connection.js';
import { Unmet } from '../postgres/errors.js';

interface Owned {
  readonly oid: number;
  readonly owner: string;
  readonly isSuperuser: boolean;
}

const OR_SHARE = 'To need no more than SELECT, set source.publication instead.';

/** All that keeps the role from making a publication of these tables. */
export async function publisherProblems(sql: Connection, tables: readonly CatalogTable[]): Promise<Unmet[]> {
  const self = await sql.row<{ name: string; database: string; mayCreate: boolean; inherits: boolean }>(`
    select rolname as name, current_database() as database, rolinherit as inherits,
           has_database_privilege(current_database(), 'create') as "mayCreate"
    from pg_roles where rolname = current_user`);
  const others = await sql.rows<Owned>(
    `select c.oid, rolname as owner, rolsuper as "isSuperuser"
     from pg_class c join pg_roles r on r.oid = relowner
     where c.oid = any ($1) and relkind in ('r', 'p') and not pg_has_role(relowner, 'usage') order by rolname`,
    [tables.map(({ oid }) => oid)],
  );
  const role = identifier(self.name);
  const problems: Unmet[] = [];
  if (!self.mayCreate) {
    const grant = `grant create on database ${identifier(self.database)} to ${role}`;
    const message = `The role ${self.name} may not create a publication.`;
    problems.push(new Unmet(message, `Grant it CREATE on the database. ${OR_SHARE}`, [grant]));
  }
  for (const { owner, isSuperuser } of new Map(others.map((it) => [it.owner, it])).values()) {
    const owned = tables.filter(({ oid }) => others.some((it) => it.oid === oid && it.owner === owner));
    const message = `Only an owner may publish a table, and ${owner} owns ${owned.map(displayName).join(', ')}.`;
    // A member of a superuser can become one. The superuser loses nothing by giving a table away.
    if (isSuperuser) {
      const statements = owned.map((table) => `alter table ${qualifiedName(table)} owner to ${role}`);
      problems.push(new Unmet(message, `Make ${self.name} the owner. ${OR_SHARE}`, statements));
    } else {
      const statements = [
        ...(self.inherits ? [] : [`alter role ${role} inherit`]),
        `grant ${identifier(owner)} to ${role}`,
      ];
      const remedy = `Make ${self.name} a member of ${owner}, which gives it all that role's rights. ${OR_SHARE}`;
      problems.push(new Unmet(message, remedy, statements));
    }
  }
  return problems;
}
