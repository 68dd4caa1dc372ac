// node-postgres and npm's ID libraries against the server that the PG* variables name.
import assert from "node:assert/strict";
import KSUID from "ksuid";
import pg from "pg";
import { TypeID, typeid } from "typeid-js";
import { decodeTime, ulid, ulidToUUID } from "ulid";
import * as uuid from "uuid";

const client = new pg.Client();
await client.connect();
const rows = async (text, ...values) =>
  (await client.query({ text, values, rowMode: "array" })).rows;
const one = async (...query) => (await rows(...query))[0];

for (const table of ["t_uuidv7", "t_ulid", "t_snowflake"]) {
  const insert = `INSERT INTO ${table} (n) VALUES ($1), ($2) RETURNING id`;
  const ids = (await rows(insert, 1, 2)).flat();
  assert.equal(typeof ids[0], "string");
  assert.deepEqual(await rows(`SELECT n FROM ${table} WHERE id = $1`, ids[1]), [[2]]);
  const byArray = `SELECT id FROM ${table} WHERE id = ANY ($1) ORDER BY id`;
  assert.deepEqual((await rows(byArray, ids)).flat(), ids);
}

const time = Date.UTC(2024, 1, 29, 12, 0, 0, 123);
for (let i = 0; i < 100; i++) {
  const at = new Date(time + i);

  const theirUlid = ulid(time + i);
  assert.deepEqual(await one("SELECT $1::ulid, $1::uuid, idgen_timestamp($1)", theirUlid), [
    theirUlid,
    ulidToUUID(theirUlid).toLowerCase(),
    at,
  ]);
  for (const make of [uuid.v1, uuid.v6, uuid.v7]) {
    assert.deepEqual(await one("SELECT idgen_timestamp($1::uuid)", make({ msecs: time + i })), [at]);
  }
  const theirs = typeid("sales_order");
  assert.deepEqual(
    await one("SELECT idgen_typeid_prefix($1), idgen_typeid_uuid($1)", theirs.toString()),
    ["sales_order", theirs.toUUID()],
  );

  const [ourUlid, ulidTime] = await one("SELECT id, idgen_timestamp(id) FROM idgen_ulid() AS id");
  assert.equal(decodeTime(ourUlid), ulidTime.getTime());
  const ours = await one("SELECT idgen_uuidv1(), idgen_uuidv4(), idgen_uuidv6(), idgen_uuidv7()");
  assert.deepEqual(ours.map(uuid.version), [1, 4, 6, 7]);
  assert.deepEqual(await one("SELECT idgen_uuidv1_to_v6($1)", ours[0]), [uuid.v1ToV6(ours[0])]);
  const [text, bits] = await one("SELECT id, idgen_typeid_uuid(id) FROM idgen_typeid('user') AS id");
  assert.equal(TypeID.fromString(text, "user").toUUID(), bits);

  // Their dates run over the format's whole range.
  const theirKsuid = KSUID.randomSync(1400000000000 + i * 43383508000);
  assert.deepEqual(await one("SELECT kind, created_at FROM idgen_inspect($1)", theirKsuid.string), [
    "ksuid",
    theirKsuid.date,
  ]);
  const [ourKsuid, ksuidTime] = await one("SELECT id, idgen_timestamp(id) FROM idgen_ksuid() AS id");
  const parsed = KSUID.parse(ourKsuid);
  assert.deepEqual([parsed.string, parsed.date], [ourKsuid, ksuidTime]);
  assert.ok(Math.abs(parsed.date - Date.now()) < 60000);
}

// How many IDs JSON.parse changes.
async function changed(layout) {
  const [json, texts] = await one(
    `SELECT json_agg(to_json(id))::text, array_agg(id::text)
     FROM (SELECT idgen_snowflake(1, $1) FROM generate_series(1, 1000)) AS ids (id)`,
    layout,
  );
  return JSON.parse(json).filter((id, i) => BigInt(id) !== BigInt(texts[i])).length;
}
assert.equal(await changed("js53"), 0);
assert.ok((await changed("twitter")) > 900);

await client.end();
console.log("ok");
