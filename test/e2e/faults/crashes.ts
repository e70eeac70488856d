import { expect, onTestFinished } from 'vitest';
import { Child } from '../../../src/demo/child.js';
import { CLI_FILE } from '../../../src/demo/cli.js';
import { caught, landed, type Rig, stepName, write, writes } from './rig.js';

export const MOMENTS = ['before', 'after'] as const;
export type Moment = (typeof MOMENTS)[number];

export interface Trap {
  /** Kills the child at the write. Gives the step's name, or undefined if the child ended without reaching it. */
  spring(child: Child): Promise<string | undefined>;
  /** Lets a write that had not landed land now, long after its writer died. */
  landLate(): Promise<void>;
}

/** Catches a process at its write number `step`, before or after the store has carried it out. */
export function setTrap({ s3 }: Rig, step: number, moment: Moment): Trap {
  const match = { ...writes(), skip: step, times: 1 };
  const rule = moment === 'before' ? s3.hold(match) : s3.holdReply(match);
  return {
    async spring(child) {
      const request = await caught(rule, child);
      if (request && moment === 'after') await landed(request);
      if (!request) rule.release();
      expect(await child.stop('SIGKILL'), child.output).toBe(request ? null : 0);
      return request && stepName(request);
    },
    async landLate() {
      rule.release();
      await landed(await rule.reached);
    },
  };
}

/** Leaves the state one checkpoint ahead of the lake, with its outbox. */
export async function crashBeforeDeciding(rig: Rig): Promise<void> {
  const rule = rig.s3.hold({ ...write('swap head'), times: 1 });
  const child = startCommand(rig, 'run', '--once');
  expect(await caught(rule, child), child.output).toBeDefined();
  await child.stop('SIGKILL');
}

export function startCommand({ pipeline }: Rig, ...args: string[]): Child {
  const child = new Child(process.execPath, [CLI_FILE, ...args], { cwd: pipeline.folder }, 'lakejoin');
  onTestFinished(async () => void (await child.stop('SIGKILL')));
  return child;
}
