import { listDevices } from '../../device/device.ts';
import { newCommand } from '../options.ts';
import { type PrintOptions, Terminal } from '../terminal.ts';

async function devices(options: PrintOptions): Promise<void> {
  const found = await listDevices();
  new Terminal(options).result(found, found.map(({ id, name }) => `${id.padEnd(8)} ${name}`).join('\n'));
}

export const devicesCommand = newCommand(
  'devices',
  'list the devices that work on this machine, best first',
  [''],
).action(devices);
