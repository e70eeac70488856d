import type { Place } from '../kafka/errors.js';
import type { Plan } from './plan.js';

/** Kafka lets nobody else move the offsets of a group that has members. */
function reset({ group }: Plan, target: string, to: string): string {
  const options = `--group ${group} --topic ${target} --reset-offsets ${to} --execute`;
  return `stop the stream's processes, and run: kafka-consumer-groups.sh --bootstrap-server BROKER ${options}`;
}

export function remedyForReject(plan: Plan, { topic, partition, offset }: Place): string {
  const skip = reset(plan, `${topic}:${partition}`, `--to-offset ${offset + 1n}`);
  return `Correct the schema, the query or the function, or set streams.${plan.name}.dead_letter. To skip the message, ${skip}`;
}

export function remedyForLostOffset(plan: Plan, { topic, partition }: Place): string {
  const restart = reset(plan, `${topic}:${partition}`, '--to-earliest');
  return `To go on with all that the partition now holds, ${restart} (or choose a point with --to-offset).`;
}

export function remedyForNewTopic(plan: Plan): string {
  return `To read the new topic from its beginning, ${reset(plan, plan.from, '--to-earliest')}`;
}

export function remedyForLostGroup(plan: Plan, receipt: string): string {
  const resume = reset(plan, plan.from, '--to-datetime TIME');
  return `To go on from the time at which it stopped, ${resume}. To begin anew by \`start\`, delete ${receipt}.`;
}
