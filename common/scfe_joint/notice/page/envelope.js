// From a file and a code to both parties' records and the sums of their shares, as format/encrypted_envelope.py does it.

const FORMAT = "scfe-notice", VERSION = 2, HEAD_LENGTH = 100;
const ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ", CODE_LENGTH = 28, PRIME = 1021;
const NONCE_BYTES = 12, LINE_FEED = 10;

/** A failure that the person can mend. Its message is the key of a fixed text; any other error means damage. */
class Problem extends Error {
  constructor(key, values = {}) {
    super(key);
    this.values = values;
  }
}

const utf8 = (text) => new TextEncoder().encode(text);
const parseJson = (bytes) => JSON.parse(new TextDecoder().decode(bytes));
const fromBase64 = (text) => Uint8Array.from(atob(text), (char) => char.charCodeAt(0));

function ensure(condition) {
  if (!condition) throw new Problem("file_damaged");
}

function readCode(typed) {
  if (/^\s*consent-/i.test(typed)) throw new Problem("code_is_consent");
  const plain = typed.normalize("NFKC").replace(/[^\p{L}\p{N}]/gu, "").toUpperCase();
  const digits = [...plain.replace(/O/g, "0").replace(/[IL]/g, "1")].map((char) => ALPHABET.indexOf(char));
  if (digits.length !== CODE_LENGTH) throw new Problem("code_length", { count: digits.length });
  const remainder = digits.reduce((rest, digit) => (rest * 32 + digit) % PRIME, 0);
  if (digits.includes(-1) || remainder !== 1) throw new Problem("code_mistyped");
  return digits.map((digit) => ALPHABET[digit]).join("").match(/.{4}/g).join("-");
}

/** All that can be known without the code. Anyone could have written it, so it yields no text to show. */
async function readEnvelope(text) {
  if (!text.slice(0, HEAD_LENGTH).includes(FORMAT)) throw new Problem("file_foreign");
  const file = JSON.parse(text), { version } = file;
  if (version > VERSION) throw new Problem("file_newer");
  const [front, salt, box] = [file.front, file.salt, file.box].map(fromBase64);
  const digest = await crypto.subtle.digest("SHA-256", await new Blob([front, salt, box]).arrayBuffer());
  const checksum = [...new Uint8Array(digest)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  ensure([1, VERSION].includes(version) && checksum === file.sha256);
  const { kind = "notice", language } = parseJson(front);
  if (kind !== "notice") throw new Problem("file_foreign");
  return { version, language: Intl.getCanonicalLocales(language)[0], front, salt, box };
}

/** A box holds one line of JSON, and then bytes. */
async function unbox(code, { version, salt }, role, box, additionalData) {
  const secret = await crypto.subtle.importKey("raw", utf8(code), "HKDF", false, ["deriveKey"]);
  const derivation = { name: "HKDF", hash: "SHA-256", salt, info: utf8(`${FORMAT} ${version} ${role}`) };
  const key = await crypto.subtle.deriveKey(derivation, secret, { name: "AES-GCM", length: 256 }, false, ["decrypt"]);
  const cipher = { name: "AES-GCM", iv: box.slice(0, NONCE_BYTES), additionalData };
  const plain = new Uint8Array(await crypto.subtle.decrypt(cipher, key, box.slice(NONCE_BYTES)));
  const end = plain.indexOf(LINE_FEED);
  return [parseJson(plain.slice(0, end)), plain.slice(end + 1)];
}

const wordCount = (shape) => shape.reduce((count, length) => count * length, 1);

/** Nested lists of 64-bit words, as BigInt: a JavaScript number holds only 53 bits. */
function addShares(shares, layout) {
  const views = shares.map((bytes) => new DataView(bytes.buffer));
  let at = -8;
  const nextWord = () => {
    at += 8;
    return BigInt.asIntN(64, views.reduce((sum, view) => sum + view.getBigInt64(at, true), 0n));
  };
  const nested = ([length, ...rest]) => (length === undefined ? nextWord() : Array.from({ length }, () => nested(rest)));
  const sums = Object.fromEntries(Object.entries(layout).map(([name, shape]) => [name, nested(shape)]));
  ensure(shares.every((bytes) => bytes.length === at + 8));
  return sums;
}

/** A file that Alice made alone has no record of Bob's. */
async function unseal(envelope, typedCode) {
  const code = readCode(typedCode), { front, box } = envelope;
  const [hers, rest] = await unbox(code, envelope, "alice", box, front).catch(() => {
    throw new Problem("code_wrong");
  });
  const { subject, shape } = hers; // format 1 has one matrix, and its wording in the front
  const layout = shape ? { matrix: [shape[0] + 5, 2 + shape[1] + shape[2]] } : hers.layout;
  const wording = hers.wording ?? parseJson(front).wording ?? {};
  const shareBytes = 8 * Object.values(layout).reduce((count, own) => count + wordCount(own), 0);
  const bound = utf8([subject.model, subject.request, ...(envelope.version === 1 ? [subject.id] : [])].join("\n"));
  const [his, ...hisShares] = rest.length > shareBytes
    ? await unbox(code, envelope, "bob", rest.slice(shareBytes), bound) : [null];
  return { hers, his, wording, sums: addShares([rest.slice(0, shareBytes), ...hisShares], layout) };
}
