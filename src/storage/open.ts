import { FolderStore } from './folder-store.js';
import type { Store, StoreLocation } from './store.js';

/** Makes no request and creates nothing. */
export async function openStore(location: StoreLocation): Promise<Store> {
  if (location.kind === 'folder') return new FolderStore(location.path);
  // The AWS SDK takes a tenth of a second to load.
  const { S3Store } = await import('./s3-store.js');
  return new S3Store(location);
}
