/** In a page the parser cannot find its own WebAssembly, so this names it in the way that bundlers follow. */
import { CipherloomError, messageOf } from '../../support/errors.ts';

type Parser = typeof import('libpg-query');

let loaded: Parser | undefined;

export async function loadParser(): Promise<Parser> {
  if (loaded) return loaded;
  // Its package is installed beside this one. Vite's server would not resolve it by name here.
  const url = new URL('../../../../libpg-query/wasm/libpg-query.wasm', import.meta.url);
  try {
    const [parser, response] = await Promise.all([import('libpg-query'), fetch(url)]);
    await parser.loadModule({ wasm: await response.arrayBuffer() });
    loaded = parser;
    return parser;
  } catch (cause) {
    throw new CipherloomError(
      'DEVICE_UNAVAILABLE',
      `The SQL parser did not load from ${url}: ${messageOf(cause)}`,
      { cause },
    );
  }
}
