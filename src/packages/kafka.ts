import { loggers } from '@platformatic/kafka';

// With DEBUG=* in the environment it would print requests, which hold passwords and messages.
for (const logger of Object.values(loggers)) (logger as { enabled: boolean }).enabled = false;

export * from '@platformatic/kafka';
