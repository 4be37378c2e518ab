/** The parser is WebAssembly, and is loaded only when a query is written. */
export const loadParser = (): Promise<typeof import('libpg-query')> => import('libpg-query');
