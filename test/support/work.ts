/** Counts what `call` asks of a device: submissions, launches, and the bytes copied each way. */
export async function recordWork({ backend }, call) {
  const work = { submissions: 0, launches: 0, written: 0, read: 0 };
  const { submit } = backend;
  backend.submit = (commands) => {
    work.submissions++;
    for (const command of commands) {
      if (command.kind === 'launch') work.launches++;
      if (command.kind === 'write') work.written += command.data.length;
      if (command.kind === 'read') work.read += command.bytes;
    }
    return submit.call(backend, commands);
  };
  try {
    await call();
  } finally {
    backend.submit = submit;
  }
  return work;
}
