// idgen's public IDs in JavaScript. Copy this file: it needs no package.
//
// Each function takes and gives what the SQL function of its name does. An ID is a string, as
// node-postgres gives it, or a BigInt. A secret key is a Buffer or Uint8Array of 16 bytes, or null
// once it is retired. Select a ULID as id::uuid.

const DIGITS = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz';
// By the bits of the ID.
const ROUNDS = { 64: 27, 128: 32 };
const LENGTH = { 64: 11, 128: 22 };

export function publicId(id, prefix, keys) {
  if (id === null) return null;
  check(prefix, keys);
  if (keys.at(-1) == null) throw new RangeError('the last of keys is null');
  const [bits, block] = toBlock(id);
  let number = speck(bits, deriveKey(bits, prefix, keys.at(-1)), block);
  let digits = '';
  for (; digits.length < LENGTH[bits]; number /= 62n) digits = DIGITS[number % 62n] + digits;
  return (prefix && `${prefix}_`) + DIGITS[keys.length - 1] + digits;
}

export function publicIdBigint(text, prefix, keys) {
  const number = read(64, text, prefix, keys);
  return number === null ? null : BigInt.asIntN(64, number).toString();
}

export function publicIdUuid(text, prefix, keys) {
  const hex = read(128, text, prefix, keys)?.toString(16).padStart(32, '0');
  return hex?.replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-') ?? null;
}

function check(prefix, keys) {
  if (typeof prefix !== 'string' || !/^([a-z]([a-z_]{0,61}[a-z])?)?$/.test(prefix)) {
    throw new RangeError('a prefix has up to 63 letters from a to z, and inner underscores');
  }
  const sound = (key) => key == null || (key instanceof Uint8Array && key.length === 16);
  if (keys.length < 1 || keys.length > 62 || !keys.every(sound)) {
    throw new RangeError('keys must hold 1 to 62 secret keys of 16 bytes each');
  }
}

function toBlock(id) {
  if (/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(id)) {
    return [128, BigInt(`0x${id.replaceAll('-', '')}`)];
  }
  const exact = /^-?\d{1,19}$/.test(id) && (typeof id !== 'number' || Number.isSafeInteger(id));
  if (exact && BigInt.asIntN(64, BigInt(id)) === BigInt(id)) {
    return [64, BigInt.asUintN(64, BigInt(id))];
  }
  throw new RangeError('id must be a UUID or a bigint, and no Number above 2^53');
}

function read(bits, text, prefix, keys) {
  if (text === null) return null;
  check(prefix, keys);
  const around = `[\\t-\\r "']*`;
  const form = `^${around}${prefix && `${prefix}_`}([${DIGITS}]{${LENGTH[bits] + 1}})${around}$`;
  const match = new RegExp(form).exec(text);
  if (!match) return null;
  const [place, ...digits] = [...match[1]].map((digit) => DIGITS.indexOf(digit));
  const number = digits.reduce((sum, digit) => sum * 62n + BigInt(digit), 0n);
  if (keys[place] == null || number >> BigInt(bits)) return null;
  return speck(bits, deriveKey(bits, prefix, keys[place]), number, true);
}

function deriveKey(bits, prefix, secret) {
  const littleEndian = (bytes) => bytes.reduceRight((sum, byte) => (sum << 8n) | BigInt(byte), 0n);
  const message = [bits / 8, prefix.length, ...new TextEncoder().encode(prefix)];
  let mac = 0n;
  for (let at = 0; at < message.length; at += 16) {
    mac = speck(128, littleEndian(secret), mac ^ littleEndian(message.slice(at, at + 16)));
  }
  return mac;
}

function speck(bits, key, block, decrypt = false) {
  const width = BigInt(bits / 2);
  const mask = (1n << width) - 1n;
  const rotate = (word, left) => ((word << left) | (word >> (width - left))) & mask;
  const mix = (x, y, roundKey) => {
    const sum = ((rotate(x, width - 8n) + y) & mask) ^ roundKey;
    return [sum, rotate(y, 3n) ^ sum];
  };

  const words = Array.from({ length: 256 / bits }, (_, i) => (key >> (BigInt(i) * width)) & mask);
  const roundKeys = [];
  for (let i = 0; i < ROUNDS[bits]; i++) {
    const other = 1 + (i % (words.length - 1));
    roundKeys.push(words[0]);
    [words[other], words[0]] = mix(words[other], words[0], BigInt(i));
  }

  let [x, y] = [block >> width, block & mask];
  for (const roundKey of decrypt ? roundKeys.reverse() : roundKeys) {
    if (decrypt) {
      y = rotate(y ^ x, width - 3n);
      x = rotate(((x ^ roundKey) - y) & mask, 8n);
    } else {
      [x, y] = mix(x, y, roundKey);
    }
  }
  return (x << width) | y;
}
