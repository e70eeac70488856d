/** Wakes all who wait for a change of state. They look for themselves what has changed. */
export class Bell {
  readonly #sleepers = new Set<() => void>();

  ring(): void {
    for (const wake of this.#sleepers) wake();
  }

  /** Rejects with the signal's reason if that aborts first. */
  async until(condition: () => unknown, signal?: AbortSignal): Promise<void> {
    for (signal?.throwIfAborted(); !condition(); signal?.throwIfAborted()) {
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          this.#sleepers.delete(wake);
          signal?.removeEventListener('abort', wake);
          resolve();
        };
        this.#sleepers.add(wake);
        signal?.addEventListener('abort', wake);
      });
    }
  }
}
