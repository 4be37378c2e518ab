/**
 * A thread that has gone to sleep takes up to a tenth of a millisecond to wake, which is as long as a small program runs.
 * So a thread that expects a message soon keeps its event loop turning for a moment. Other work on it goes on as usual.
 */
const AWAKE_MILLISECONDS = 2;

let until = 0;
let isTurning = false;

function turn(): void {
  isTurning = performance.now() < until;
  if (isTurning) setImmediate(turn);
}

export function stayAwake(): void {
  until = performance.now() + AWAKE_MILLISECONDS;
  if (!isTurning) turn();
}
