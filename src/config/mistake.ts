/** A wrong value, before its place in the file is known. Neither text may quote the value, which may be a secret. */
export class Mistake extends Error {
  constructor(
    /** Completes a sentence whose subject is the key. */
    readonly problem: string,
    readonly remedy: string,
  ) {
    super(problem);
  }
}
