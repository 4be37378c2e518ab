/** How the two threads of a WebGPU device speak of shelves (see ../backend.ts). Shelf n has the addresses from n times 2^32. */
export const SHELF_SPACING = 2 ** 32;

/** A shelf is a list of buffers of this size, which every adapter allows. */
export const SHELF_BUFFER_BYTES = 2 ** 27;

/** A heap that can grow past this holds any of TFHE's keys, so its device has no shelves. */
export const SMALL_HEAP_BYTES = 2 ** 30;

/** A launch of the kernel with this number is a copy. Its values are (to, from, bytes). */
export const COPY_KERNEL = 0;
