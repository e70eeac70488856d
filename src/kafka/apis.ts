/** Variants of the client library's requests. */
import {
  type API,
  createAPI,
  type RequestCreator,
  type ResponseError,
  type ResponseParser,
} from '../packages/kafka.js';
import { codesOf, describeCode } from './errors.js';

interface Codec<Reply> {
  readonly createRequest: RequestCreator;
  readonly parseResponse: ResponseParser<Reply>;
}

/** An earlier version with the same fields, which older brokers know. */
export function atVersion<Args extends unknown[], Reply>(
  api: API<Args, Reply>,
  codec: Codec<Reply>,
  version: number,
): API<Args, Reply> {
  return createAPI(api.key, version, codec.createRequest, codec.parseResponse);
}

/** Gives a response whose errors are all tolerable, where the library would throw. */
export function tolerating<Args extends unknown[], Reply>(
  api: API<Args, Reply>,
  codec: Codec<Reply>,
  isTolerable: (code: string) => boolean,
): API<Args, Reply> {
  return createAPI<Args, Reply>(api.key, api.version, codec.createRequest, (...args) => {
    try {
      return codec.parseResponse(...args);
    } catch (error) {
      if (!codesOf(error)?.every((code) => isTolerable(describeCode(code).id))) throw error;
      return (error as ResponseError).response as Reply;
    }
  });
}
