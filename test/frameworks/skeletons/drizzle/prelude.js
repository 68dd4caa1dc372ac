// What the code that a test runs can use.

import { readFileSync } from "node:fs";
import { eq, relations, sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import pg from "pg";
import { events, orders, users } from "./schema.js";

const userEvents = relations(users, ({ one }) => ({
  event: one(events, { fields: [users.name], references: [events.name] }),
}));
const pool = new pg.Pool({ allowExitOnIdle: true });
const db = drizzle(pool, { schema: { users, events, userEvents } });
const names = JSON.parse(readFileSync("names.json"));

function show(rows) {
  console.log(JSON.stringify(rows.map((row) => [String(row.id), row.name])));
}
