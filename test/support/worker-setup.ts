import { inject } from 'vitest';

// Tests and their children must never pick up a developer's own AWS account.
for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) delete process.env[name];
Object.assign(process.env, inject('minio').env);
