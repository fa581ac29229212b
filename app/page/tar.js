// Packs files as one tar, so that a folder can go to the service as one body.

const BLOCK = 512;
const encode = (text) => new TextEncoder().encode(text);

/** Each file's `name` is its path in the archive. No file is read here. */
export function tar(files) {
  const members = files.flatMap((file) => [
    // GNU's way to give a name of any length.
    ...member("././@LongLink", "L", new Blob([file.name, "\0"])),
    ...member("file", "0", file),
  ]);
  return new Blob([...members, new Uint8Array(2 * BLOCK)]);
}

/** `archive`, which `tar` has made, with more files. Of two with one path, the later counts. */
export function extended(archive, files) {
  return new Blob([archive.slice(0, -2 * BLOCK), tar(files)]);
}

function member(name, type, content) {
  const header = new Uint8Array(BLOCK);
  const octal = (number, digits) => number.toString(8).padStart(digits, "0");
  const put = (offset, text) => header.set(encode(text), offset);
  put(0, name);
  put(100, octal(0o644, 7));
  put(124, octal(content.size, 11));
  put(156, type);
  put(257, "ustar  ");
  // The checksum counts its own field as spaces.
  put(148, " ".repeat(8));
  const sum = header.reduce((total, byte) => total + byte);
  put(148, `${octal(sum, 6)}\0`);
  return [header, content, new Uint8Array((BLOCK - (content.size % BLOCK)) % BLOCK)];
}
