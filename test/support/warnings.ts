import { vi } from 'vitest';

/** The messages of the process warnings that `action` gives. None of them is printed. */
export function warningsOf(action) {
  const spy = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  try {
    action();
    return spy.mock.calls.map(([message]) => message);
  } finally {
    spy.mockRestore();
  }
}

/** What `action` returns, with its warnings unprinted. */
export function quietly(action) {
  let result;
  warningsOf(() => (result = action()));
  return result;
}
