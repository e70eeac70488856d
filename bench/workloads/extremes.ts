/** Variants of Shop that are measured on a single transaction. */
import type pg from 'pg';
import { shopSql } from '../../src/demo/shop.js';
import { Shop } from './shop.js';

const MD5S_IN_100_KB = 3125;

export class HugeTransaction extends Shop {
  override transaction(): string {
    return 'update orders set order_value = order_value + 1;';
  }
}

export class TenthChanged extends Shop {
  override transaction(): string {
    return 'update orders set order_value = order_value + 1 where order_id % 10 = 0;';
  }
}

/** One customer has every order, and moves to another partition. */
export class HotCustomer extends Shop {
  override orderRows(): string {
    return super.orderRows('1');
  }

  override transaction(): string {
    return this.move(1);
  }
}

/** Each order has a customer of its own with a 100 kB name. Half of the names change; the others stay in TOAST. */
export class LargeRows extends Shop {
  override async load(client: pg.Client): Promise<void> {
    const name = `(select string_agg(md5(concat_ws(' ', ${this.random.seed}, id, part)), '' order by part)
      from generate_series(1, ${MD5S_IN_100_KB}) part)`;
    await client.query(`${shopSql('schema')} ${this.customerRows(this.orders, name)} ${this.orderRows('id')}`);
  }

  override transaction(): string {
    return `begin;
      update customers set name = reverse(name) where customer_id % 2 = 0;
      update customers set city = city || '.' where customer_id % 2 = 1;
      commit;`;
  }
}
